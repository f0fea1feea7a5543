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
only mesh base
only problem base
only analysis base ir
only sharding base ir mesh
only solve base problem
only plan base ir analysis mesh sharding
only space base ir analysis mesh sharding plan problem
only search base ir analysis mesh sharding plan problem solve space
only read base ir mesh sharding plan problem
only write base ir analysis mesh sharding plan problem solve space search
only cli base ir analysis mesh sharding plan problem solve space search read write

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
