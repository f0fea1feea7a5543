# Published peaks. Bandwidths are for one device, in one direction.
# Sources: meta-pytorch/autoparallel (rates); the Alpa paper, section 8 (memory, network); stas00/ml-engineering (NVLink).
# NVLink's latency is for one ring step, from NCCL's tuning constants. The network's is assumed, from later machines.
# This chip has no bf16 units, so bf16 runs at the f32 rate.
name: v100
description: NVIDIA V100 16 GB, 8 a node, 25 Gbit/s a node (AWS p3.16xlarge)
device:
  flops: {f16: 125 TFLOP/s, default: 15.7 TFLOP/s}
  memory: 16 GiB
  memory_bandwidth: 900 GB/s
links:
  - {devices: 8, bandwidth: 150 GB/s, latency: 2 us}
  - {bandwidth: 0.39 GB/s, latency: 8 us}
# XLA and FSDP run weight gathers and gradient reductions beside compute, which slows by 13% (Galvatron) to 19%
# (arXiv 2507.03114).
overlap: weights
overlap_slowdown: 15%
