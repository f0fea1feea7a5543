# Published peaks. Bandwidths are for one device, in one direction.
# Sources: stas00/ml-engineering (accelerator and network tables); the network is 8 x 400 Gbit/s a node.
# Latencies are for one ring step, from the middle of NCCL's tuning constants (src/graph/tuning.cc).
# f32 is the TF32 rate, at which XLA runs an f32 dot by default.
name: b200
description: NVIDIA B200 SXM 180 GB, 8 a node (AWS P6)
device:
  flops: {bf16: 2250 TFLOP/s, f32: 1125 TFLOP/s}
  memory: 180 GB
  memory_bandwidth: 8 TB/s
links:
  - {devices: 8, bandwidth: 900 GB/s, latency: 2 us}
  - {bandwidth: 50 GB/s, latency: 8 us}
# XLA and FSDP run weight gathers and gradient reductions beside compute, which slows by 13% (Galvatron) to 19%
# (arXiv 2507.03114).
overlap: weights
overlap_slowdown: 15%
