#!/bin/sh
# Prints the C source that builds the given profiles into the binary.
set -eu

echo '#include "shardplan/read/settings.h"'
echo 'const struct source builtin_profiles[] = {'
for file in "$@"; do
    echo "    {\"$(basename "$file" .yaml)\","
    od -An -v -to1 "$file" | sed 's/ /\\/g; s/.*/     "&"/'
    echo "     , $(wc -c <"$file")},"
done
echo '    {0},'
echo '};'
