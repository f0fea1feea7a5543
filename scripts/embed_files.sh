#!/bin/sh
# embed_files.sh ARRAY FILE...
# Prints the C source of an array of the files' texts, each named without its folder and ending.
set -eu

echo '#include "shardplan/base/file.h"'
echo "const struct source $1[] = {"
shift
for file in "$@"; do
    echo "    {\"$(basename "${file%.*}")\","
    od -An -v -to1 "$file" | sed 's/ /\\/g; s/.*/     "&"/'
    echo "     , $(wc -c <"$file")},"
done
echo '    {0},'
echo '};'
