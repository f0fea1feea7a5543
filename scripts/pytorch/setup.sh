#!/bin/sh
# Creates an environment with PyTorch and transformers from conda-forge, and prints the path of its python.
# Usage: setup.sh [FOLDER]
set -eu

prefix=${1:-${XDG_CACHE_HOME:-$HOME/.cache}/shardplan/torch-env}
case $prefix in /*) ;; *) prefix=$PWD/$prefix ;; esac

# Importing PyTorch takes seconds, so ask only what is installed.
ready() {
    "$prefix/bin/python" -c 'from importlib.metadata import version
assert version("torch").startswith("2.13.") and version("transformers").startswith("5.17.") and version("setuptools")'
}

if ! ready 2>/dev/null; then
    if ! command -v micromamba >/dev/null; then
        echo "setup.sh: micromamba is needed but is not on the PATH" >&2
        exit 1
    fi
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
        python=3.12 'pytorch=2.13=cpu_generic*' transformers=5.17 pip setuptools >&2
    ready
fi
echo "$prefix/bin/python"
