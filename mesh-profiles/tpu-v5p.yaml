# Published peaks. Bandwidths are for one device, in one direction.
# Sources: jax-ml/scaling-book (tpus.md, sharding.md); Google Cloud's TPU v5p page.
# The rate is for bf16, in which XLA also runs an f32 dot by default. The latency between pods is assumed.
# The link is that of a slice without wraparound. With it (whole 4x4x4 cubes) an axis carries
# twice as much: give that axis its bandwidth under `mesh`.
name: tpu-v5p
description: Google TPU v5p 95 GB, 3D torus, 8960 a pod
device:
  flops: 459 TFLOP/s
  memory: 95 GiB
  memory_bandwidth: 2765 GB/s
links:
  - {devices: 8960, bandwidth: 90 GB/s, latency: 1 us}
  - {bandwidth: 6 GB/s, latency: 8 us}
# XLA and FSDP run weight gathers and gradient reductions beside compute, which slows by 13% (Galvatron) to 19%
# (arXiv 2507.03114) on GPUs; the same is assumed here.
overlap: weights
overlap_slowdown: 15%
