# Version 1 of the profile format. It must stay readable as it is.
version: 1
name: sample
description: Every key but the core grid's
device:
  flops: {bf16: 312 TFLOP/s, f32: 156 TFLOP/s, default: 19.5 TFLOP/s}
  memory: 80 GiB
  memory_bandwidth: 2 TB/s
links:
  - devices: 4
    bandwidth: 300 GB/s
    peer_bandwidth: 100 GB/s
    latency: 0.47 us
  - {bandwidth: 200 Gbit/s, latency: 5 us}
mesh:
  - {name: data, size: 2, bandwidth: 20 GB/s, latency: 7 us}
  - {name: model, size: 4}
collectives:
  - collective: all-reduce
    devices: 4
    link: 0
    points:
      - [1 KiB, 15 us]
      - [1 MiB, 30 us]
      - [1 GiB, 6 ms]
