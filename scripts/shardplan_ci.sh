#!/bin/sh
# Plans graphs and holds the results against committed plans, printing what changed as Markdown.
# See shardplan-ci(7).
set -eu
shardplan=${SHARDPLAN:-shardplan}
update='' gate='' plans='' graphs='' status=0
newline='
'

usage() {
    echo "usage: $0 [--update] [--max-regression 2%] [--plans FOLDER] GRAPH|FOLDER... [-- OPTIONS]" >&2
    exit 2
}

add_graphs() {
    if [ ! -d "$1" ]; then
        graphs=$graphs$1$newline
        return
    fi
    for file in "$1"/*; do
        case ${file%.gz} in
        *.plan.json) ;;
        *.json | *.hlo | *.mlir) graphs=$graphs$file$newline ;;
        esac
    done
}

# Usage: plan_graph GRAPH FLAGS-FILE OUTPUT PLAN-WITH-THE-PROFILE|'' OPTIONS...
plan_graph() {
    input=$1 flags=$2 output=$3 prices=$4
    shift 4
    if [ -f "$flags" ]; then
        while read -r flag value; do
            case $flag in
            '' | '#'*) ;;
            *) set -- "$@" "$flag" ${value:+"$value"} ;;
            esac
        done <<END
$(tr -d '\r' <"$flags")
END
    fi
    "$shardplan" plan "$@" ${prices:+--profile "$prices"} -o "$output" -- "$input"
}

diff_plans() {
    "$shardplan" diff --emit markdown ${gate:+--max-regression "$gate"} -- "$1" "$2" >"$scratch/diff.md"
}

same_profile() {
    [ "$(grep '^ "profile":' <"$1" | tr -d '\r')" = "$(grep '^ "profile":' <"$2")" ]
}

# Compares like with like, so that a corrected price is no regression: both plans under today's profile. That
# cannot be done if the graph has changed, and new prices may also choose a plan with a higher peak. Then both are
# made under the committed profile.
# Usage: judge GRAPH FLAGS-FILE COMMITTED-PLAN OPTIONS...
judge() {
    judged=$1 own_flags=$2 committed=$3
    shift 3
    plan_graph "$judged" "$own_flags" "$scratch/new.json" '' "$@" || return
    old=$scratch/repriced.json
    "$shardplan" apply --profile "$scratch/new.json" -o "$old" -- "$judged" "$committed" 2>/dev/null || old=$committed
    [ "$old" != "$committed" ] && diff_plans "$old" "$scratch/new.json" && return
    if ! same_profile "$committed" "$scratch/new.json" && { [ -n "$gate" ] || [ "$old" = "$committed" ]; } &&
        plan_graph "$judged" "$own_flags" "$scratch/same.json" "$committed" "$@" 2>/dev/null; then
        echo "$judged: the profile has changed, so this compares plans under the committed one" >&2
        diff_plans "$committed" "$scratch/same.json"
    else
        diff_plans "$old" "$scratch/new.json"
    fi
}

# Usage: compare GRAPH OPTIONS...
compare() {
    graph=$1
    shift
    stem=${plans:-$(dirname -- "$graph")}/$(basename -- "$graph" .gz)
    if [ -n "$update" ]; then
        plan_graph "$graph" "$stem.flags" "$stem.plan.json" '' "$@"
    elif [ ! -f "$stem.plan.json" ]; then
        echo "$stem.plan.json is missing" >&2
        return 1
    else
        judge "$graph" "$stem.flags" "$stem.plan.json" "$@"
        result=$?
        # shellcheck disable=SC2016 # the backticks are Markdown's
        [ ! -s "$scratch/diff.md" ] || printf '## `%s`\n\n%s\n\n' "$graph" "$(cat "$scratch/diff.md")"
        rm -f "$scratch/diff.md"
        return $result
    fi
}

while [ $# -gt 0 ]; do
    argument=$1
    shift
    case $argument in
    --) break ;;
    --update) update=yes ;;
    --max-regression | --plans)
        [ $# -gt 0 ] || usage
        if [ "$argument" = --plans ]; then plans=$1; else gate=$1; fi
        shift
        ;;
    -*) usage ;;
    *) add_graphs "$argument" ;;
    esac
done
if [ -z "$graphs" ]; then
    echo "no .json, .hlo or .mlir graph is given" >&2
    usage
fi
[ -z "$update" ] || [ -z "$plans" ] || mkdir -p "$plans"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
while IFS= read -r each; do
    result=0
    compare "$each" "$@" </dev/null || result=$?
    if [ $result -eq 0 ]; then verdict=${update:+updated}; else verdict=FAILED; fi
    echo "${verdict:-ok}: $each" >&2
    status=$((result > status ? result : status))
done <<END
${graphs%"$newline"}
END
[ $status -ne 1 ] || echo "If the changes are meant, run this again with --update and commit the plans." >&2
exit $status
