#!/bin/sh
# Fails if a folder of src/ or include/ uses one that it may not. shardplan-code(7) gives the reasons.
set -eu
status=0

# Usage: only FOLDER WHAT-IT-MAY-USE...
only() {
    folder=$1
    allowed=$(echo "$@" | tr ' ' '|')
    if grep -rnsE '^#include "' "src/$folder" "include/shardplan/$folder" | grep -vE "\"shardplan/($allowed)/"; then
        echo "error: $folder may use only: $*" >&2
        status=1
    fi
    checked="${checked:-} $folder "
}

# Usage: confined PATTERN PATH, for what only the files under one path may hold
confined() {
    if grep -rnE "$1" src include | grep -vE "^(src|include/shardplan)/(test/|$2)"; then
        echo "error: only $2 may do this" >&2
        status=1
    fi
}

only base
only ir base
only ops base ir
only analysis base ir ops
only transform base ir ops analysis
only model base ir ops analysis transform
only mesh base
only sharding base ir ops transform model mesh
only target base ir ops mesh sharding
only plan base ir ops analysis transform mesh sharding target
only cost base ir ops analysis mesh sharding plan
only problem base
only solve base problem
planner="base ir ops analysis transform model mesh sharding plan cost problem"
only formulate "$planner"
only search "$planner" solve formulate
only report "$planner" formulate search
only read "$planner" target report
only write "$planner" target solve formulate search report read
only cli "$planner" solve formulate search report read write

# Any other code learns what it needs from the fields of struct target.
confined '\b(xla|grid|torch)_target\b|target->name, "|shardplan/target/[a-z]+/' '(target|read|write)/'
confined '<glpk\.h>' solve/
confined '\b(stderr|stdout)\b[,)]|\b(printf|puts)\([^0-9]' cli/
confined '\b_?exit\(' cli/main.c

for path in src/*/; do
    case "$checked test " in
    *" $(basename "$path") "*) ;;
    *)
        echo "error: $path has no line in $0" >&2
        status=1
        ;;
    esac
done
exit $status
