# An A100 at its published peaks, with no overlap, for tests whose figures must not move with a fitted profile.
name: peak-a100
device:
  flops: {bf16: 312 TFLOP/s, f32: 156 TFLOP/s}
  memory: 80 GiB
  memory_bandwidth: 2 TB/s
links:
  - {devices: 8, bandwidth: 300 GB/s, latency: 2 us}
  - {bandwidth: 25 GB/s, latency: 8 us}
