#!/bin/sh
# Sets up a Debian 12 machine for torch-buildkit.
#   ./setup.sh [BUILD FLAGS]   install, then build debian-cuda12 in a container
#   ./setup.sh install         only install
#   ./setup.sh test [FLAGS]    run the tests; needs no root and no GPU
set -eu
caller=$PWD
cd "$(dirname "$0")"
venv=$PWD/${VENV:-.venv}

install_packages() {
    missing=
    # Without containers-storage, a user's Podman copies the whole image for each container.
    for package in ca-certificates containers-storage debian-archive-keyring dpkg-dev fuse-overlayfs g++ git \
        mmdebstrap podman python3-dev python3-venv runc uidmap; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing="$missing $package"
    done
    # The build takes its mirror from apt's lists, so they must be there even if no package is missing.
    if [ -z "$missing" ] && [ -n "$(apt-get indextargets 'Label: Debian')" ]; then return; fi
    echo "Installing with apt, as root:${missing:- only its package lists}"
    as_root=$([ "$(id -u)" = 0 ] || echo sudo)
    $as_root apt-get update || echo "Some of apt's sources did not answer; going on with the others."
    # shellcheck disable=SC2086
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $missing
}

install_tool() {
    if cmp -s pyproject.toml "$venv/installed.toml"; then return; fi
    echo "Installing with pip, into $venv: torch-buildkit, its dependencies and its test tools"
    "${PYTHON:-python3}" -m venv "$venv"
    "$venv/bin/python" -m pip install --quiet --upgrade 'pip>=23'
    "$venv/bin/python" -m pip install --quiet --editable '.[dev]'
    cp pyproject.toml "$venv/installed.toml"
}

if [ "${1:-}" = test ]; then
    shift
    install_tool
    exec "$venv/bin/python" -m pytest --numprocesses auto "$@"
fi
command -v apt-get > /dev/null || { echo "This script is for Debian. Elsewhere: pip install ." >&2; exit 3; }
install_packages
install_tool
if [ "${1:-}" != install ]; then
    echo "Building debian-cuda12. Its toolchain, 2 GB to download, goes into a Podman image."
    cd "$caller"
    exec "$venv/bin/torch-buildkit" build --recipe debian-cuda12 --container "$@"
fi
