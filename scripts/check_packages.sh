#!/bin/sh
# Checks what `make dist` and `make deb` wrote: each installs a program that runs without the sources, and
# `make uninstall` leaves no file behind.
# Usage: check_packages.sh TARBALL DEB
set -eu
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp testdata/formats/graph.json "$scratch"

# Usage: works PREFIX
works() {
    (cd "$scratch" && "$1/bin/shardplan" graph.json --mesh 2x4) | grep -q '"shardplan-plan"'
    find "$1/share/man/man1" -name 'shardplan.1*' | grep -q .
}

tar -xzf "$1" -C "$scratch"
for target in install uninstall; do
    make -s -j"$(nproc)" -C "$scratch"/shardplan-* BUILD=build CFLAGS=-O0 DESTDIR="$scratch/with space" PREFIX=/opt $target
    [ $target = uninstall ] || cp -R "$scratch/with space/opt" "$scratch/from-tarball"
done
if find "$scratch/with space" -type f | grep .; then
    echo "error: make uninstall left these behind" >&2
    exit 1
fi
rm -r "$scratch"/shardplan-*
works "$scratch/from-tarball"

dpkg-deb --extract "$2" "$scratch/from-deb"
works "$scratch/from-deb/usr"
echo "the tarball and the package install and run"
