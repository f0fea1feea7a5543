# Published peaks. Bandwidths are for one device, in one direction.
# Sources: jax-ml/scaling-book (tpus.md, sharding.md); Google Cloud's TPU v5e page.
# The rate is for bf16, in which XLA also runs an f32 dot by default. The latency between pods is assumed.
# The link is that of a slice without wraparound. With it (an axis of 16) an axis carries
# twice as much: give that axis its bandwidth under `mesh`.
name: tpu-v5e
description: Google TPU v5e 16 GB, 2D torus, 256 a pod
device:
  flops: 197 TFLOP/s
  memory: 16 GiB
  memory_bandwidth: 819 GB/s
links:
  - {devices: 256, bandwidth: 45 GB/s, latency: 1 us}
  - {bandwidth: 3.1 GB/s, latency: 8 us}
# XLA and FSDP run weight gathers and gradient reductions beside compute, which slows by 13% (Galvatron) to 19%
# (arXiv 2507.03114) on GPUs; the same is assumed here.
overlap: weights
overlap_slowdown: 15%
