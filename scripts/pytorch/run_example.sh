#!/bin/sh
# Runs the PyTorch example on four local ranks, and checks that its loss falls.
# Usage: run_example.sh PYTHON EXAMPLE
set -eu

losses=$(OMP_NUM_THREADS=1 GLOO_SOCKET_IFNAME=lo "$1" -B -m torch.distributed.run \
    --standalone --local-addr 127.0.0.1 --nproc-per-node 4 "$2")
echo "$losses" | awk 'NR == 1 { first = $1 }
    END { print "the loss went from " first " to " $1; exit !(NR == 10 && $1 < first / 2) }'
