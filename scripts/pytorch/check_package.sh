#!/bin/sh
# Installs the Python package into fresh environments, from a wheel and from a git URL, deletes the source, and runs
# both examples from each.
# Usage: check_package.sh TARBALL
set -eu

torch=$(sh scripts/pytorch/setup.sh)
jax=$(sh scripts/xla/setup.sh)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp scripts/examples/train.py scripts/examples/train_torch.py scripts/pytorch/run_example.sh "$work"
mkdir "$work/source"
tar --extract --file "$1" --directory "$work/source" --strip-components 1
cd "$work"
unset SHARDPLAN PYTHONPATH
export CFLAGS=-O0 PIP_NO_INDEX=1 PIP_QUIET=1 PIP_ROOT_USER_ACTION=ignore PIP_DISABLE_PIP_VERSION_CHECK=1

git -C source init --quiet
git -C source add .
git -C source -c user.name=test -c user.email=test@example.invalid commit --quiet --message source
for how in wheel git; do
    "$torch" -m venv --system-site-packages --without-pip "$how"
done
git/bin/python -m pip install --no-build-isolation "git+file://$work/source#subdirectory=scripts"
"$torch" -m pip wheel --no-build-isolation source/scripts
wheel/bin/python -m pip install shardplan-*-py3-none-*.whl
rm -rf source

for how in wheel git; do
    echo "installed from $how: $("$how/bin/shardplan" --version)"
    sh run_example.sh "$how/bin/python" train_torch.py
    # Neither environment has the other's framework.
    PYTHONPATH=$(echo "$work/$how"/lib/python3.*/site-packages) JAX_PLATFORMS=cpu "$jax" train.py >losses
    echo "under JAX, it ended at $(tail -n 1 losses)"
done
