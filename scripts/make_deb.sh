#!/bin/sh
# Packs what `make deb` has installed under BUILD/deb/root.
# Usage: make_deb.sh BUILD VERSION
set -eu
umask 022
version=$2
architecture=$(dpkg --print-architecture)
package=shardplan_${version}_$architecture.deb
cd "$1/deb"

strip root/usr/bin/shardplan
gzip -9n root/usr/share/man/man*/*
mkdir -p root/DEBIAN root/usr/share/doc/shardplan debian
cat >root/usr/share/doc/shardplan/copyright <<TEXT
This binary links GLPK, and so is distributed under the GNU General Public
License, version 3 or later: see /usr/share/common-licenses/GPL-3.
TEXT

# dpkg-shlibdeps runs only where it finds this file.
touch debian/control
depends=$(dpkg-shlibdeps -O root/usr/bin/shardplan)
cat >root/DEBIAN/control <<TEXT
Package: shardplan
Version: $version
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-shardplan} <${DEBEMAIL:-root@localhost}>
Installed-Size: $(du -sk root/usr | cut -f1)
Depends: ${depends#shlibs:Depends=}
Recommends: man-db
Section: science
Priority: optional
Description: sharding planner for tensor programs
 Reads a JSON graph, HLO or StableHLO and a hardware profile, and finds how to
 split each array over a device mesh, with the plan's cost and a proved gap.
TEXT
dpkg-deb --root-owner-group --build root "../$package"
