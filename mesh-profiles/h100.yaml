# Published peaks. Bandwidths are for one device, in one direction.
# Sources: stas00/ml-engineering (accelerator and network tables); the network is 8 x 400 Gbit/s a node.
# Latencies are for one ring step, from the middle of NCCL's tuning constants (src/graph/tuning.cc).
# f32 is the TF32 rate, at which XLA runs an f32 dot by default.
name: h100
description: NVIDIA H100 SXM 80 GB, 8 a node (DGX)
device:
  flops: {bf16: 989 TFLOP/s, f32: 494.5 TFLOP/s}
  memory: 80 GiB
  memory_bandwidth: 3.35 TB/s
links:
  - {devices: 8, bandwidth: 450 GB/s, latency: 2 us}
  - {bandwidth: 50 GB/s, latency: 8 us}
# XLA and FSDP run weight gathers and gradient reductions beside compute, which slows by 13% (Galvatron) to 19%
# (arXiv 2507.03114).
overlap: weights
overlap_slowdown: 15%
