#!/bin/sh
# Repeats small runs with each of their allocations failing in turn, the libraries' too. Each must give the
# whole result, or else exit 4, say why and leave no file.
# Usage: fail_allocations.sh SHARDPLAN FAIL_ALLOCATION_SO
set -eu
shardplan=$1
preload=$(realpath "$2")
samples=testdata/formats
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/out"
passed=0
failed=0

ends_well() {
    case $1 in
    0) cmp -s "$scratch/expected" "$scratch/out/result" ;;
    4) grep -q memory "$scratch/errors" && [ -z "$(ls -A "$scratch/out")" ] ;;
    *) false ;;
    esac
}

fail_each() {
    "$shardplan" "$@" -o "$scratch/expected"
    number=1
    while :; do
        rm -f "$scratch/out/result"
        status=0
        FAIL_ALLOCATION=$number LD_PRELOAD=$preload "$shardplan" "$@" -o "$scratch/out/result" \
            2>"$scratch/errors" || status=$?
        grep -q '^failing an allocation' "$scratch/errors" || break
        if ends_well $status; then
            passed=$((passed + 1))
        else
            failed=$((failed + 1))
            echo "shardplan $*: status $status when allocation $number fails: $(tail -n 1 "$scratch/errors")"
        fi
        number=$((number + 1))
    done
    echo "shardplan $*: $((number - 1)) allocations"
}

fail_each $samples/graph.json --profile $samples/profile.yaml --pins $samples/pins.yaml --solver glpk --threads 1
fail_each $samples/graph.json --mesh 2x4 --solver decompose --threads 2 --emit hlo
fail_each apply $samples/graph.json $samples/plan.json --emit html
fail_each convert testdata/models/mlp_infer.hlo.gz
fail_each testdata/models/mlp_infer.mlir.gz --mesh 2 --threads 1 --emit stablehlo
echo "$passed passed, $failed failed"
[ $passed -gt 0 ] && [ $failed -eq 0 ]
