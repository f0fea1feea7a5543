# Published peaks. Bandwidths are for one device, in one direction.
# Sources: stas00/ml-engineering (accelerator and network tables); meta-pytorch/autoparallel (network).
# Latencies are for one ring step, from the middle of NCCL's tuning constants (src/graph/tuning.cc).
# f32 is the TF32 rate, at which XLA runs an f32 dot by default.
name: a100
description: NVIDIA A100 SXM 80 GB, 8 a node (DGX)
device:
  flops: {bf16: 312 TFLOP/s, f32: 156 TFLOP/s}
  memory: 80 GiB
  memory_bandwidth: 2 TB/s
links:
  - {devices: 8, bandwidth: 300 GB/s, latency: 2 us}
  - {bandwidth: 25 GB/s, latency: 8 us}
# XLA and FSDP run weight gathers and gradient reductions beside compute, which slows by 13% (Galvatron) to 19%
# (arXiv 2507.03114).
overlap: weights
overlap_slowdown: 15%
