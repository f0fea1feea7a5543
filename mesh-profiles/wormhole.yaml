# One chip, whose cores are the mesh. The device's figures are for one core.
# Sources: tenstorrent/tt-isa-documentation (WormholeB0); tenstorrent/tt-mlir (grid, tile, usable L1);
# Tenstorrent's card table (74 TFLOP/s in fp16 on the 72 cores of an n150).
# A hop is 9 cycles and each end about 5, at 1 GHz.
name: wormhole
description: Tenstorrent Wormhole, an 8x8 grid of cores on one chip
device:
  flops: 1.03 TFLOP/s
  memory: 1364 KiB
grid:
  tile: 32
  dram_bandwidth: 288 GB/s
links:
  - {devices: 80, bandwidth: 32 GB/s, latency: 19 ns}
mesh:
  - {name: x, size: 8}
  - {name: y, size: 8}
