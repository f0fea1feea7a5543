# Published peaks. Bandwidths are for one device, in one direction.
# Sources: stas00/ml-engineering (accelerator and network tables); Azure's documentation (8 x 400 Gbit/s a node).
# No latency is published: these are assumed, from NCCL's constants for NVIDIA's machines.
# Links in a node are point to point, so a group of n devices has (n - 1) x 64 GB/s.
name: mi300x
description: AMD MI300X 192 GB, 8 a node (Azure ND MI300X v5)
device:
  flops: {bf16: 1307 TFLOP/s, f32: 163.4 TFLOP/s}
  memory: 192 GB
  memory_bandwidth: 5.3 TB/s
links:
  - {devices: 8, bandwidth: 448 GB/s, peer_bandwidth: 64 GB/s, latency: 2 us}
  - {bandwidth: 50 GB/s, latency: 8 us}
# XLA and FSDP run weight gathers and gradient reductions beside compute, which slows by 13% (Galvatron) to 19%
# (arXiv 2507.03114).
overlap: weights
overlap_slowdown: 15%
