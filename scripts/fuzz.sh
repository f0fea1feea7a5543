#!/bin/sh
# Runs the fuzzer of `make fuzz` on each target, from seeds out of testdata/ and mesh-profiles/.
# To repeat a finding: FUZZ_TARGET=hlo build/fuzz/fuzzer build/fuzz/findings/FILE
# Usage: fuzz.sh BUILD SECONDS TARGET...
set -eu
build=$1
seconds=$2
shift 2
longest=12000
status=0

# Usage: seed FOLDER PATTERN, for the small files that hold the pattern
seed() {
    find testdata mesh-profiles "$build/fuzz/derived" -type f -size -64k | while read -r file; do
        copy=$1/$(echo "$file" | tr / -)
        gzip -cdf "$file" >"$copy"
        if [ "$(wc -c <"$copy")" -gt $longest ] || ! grep -qE "$2" "$copy"; then rm "$copy"; fi
    done
}

mkdir -p "$build/fuzz/findings" "$build/fuzz/derived"
for program in testdata/ops/*.hlo; do
    "$build/shardplan" convert "$program" -o "$build/fuzz/derived/$(basename "$program").json"
done
"$build/shardplan" testdata/formats/graph.json --mesh 2 --emit problem -o "$build/fuzz/derived/problem.json"

for target in "$@"; do
    case $target in
    json) pattern='"instructions"' ;;
    hlo) pattern='^HloModule' ;;
    stablehlo) pattern='func\.func' ;;
    profile) pattern='^device:' ;;
    pins) pattern='^(pins|rules):' ;;
    plan) pattern='"shardplan-plan"' ;;
    problem) pattern='"problem"' ;;
    *) pattern='"instructions"|^HloModule|func\.func' ;;
    esac
    corpus=$build/fuzz/corpus/$target
    mkdir -p "$corpus"
    seed "$corpus" "$pattern"
    log=$build/fuzz/$target.log
    if FUZZ_TARGET=$target "$build/fuzz/fuzzer" "$corpus" -max_total_time="$seconds" -max_len=$longest \
        -mutate_depth=2 -timeout=60 -close_fd_mask=2 -artifact_prefix="$build/fuzz/findings/$target-" 2>"$log"; then
        echo "$target: $(tail -n 1 "$log")"
    else
        grep -vE '^#[0-9]' "$log" | tail -n 40
        status=1
    fi
done
exit $status
