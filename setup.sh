#!/bin/sh
# Sets up Debian or Ubuntu for torch-buildkit.
#   ./setup.sh [BUILD FLAGS]   install, then build debian-cuda11 in a container, for this machine's GPU
#   ./setup.sh --recipe NAME   the same for another recipe, with the emulator if it is for another machine
#   ./setup.sh install         only install
#   ./setup.sh test [FLAGS]    run the tests; needs no root and no GPU
set -eu
case " $* " in
    " test "*) ;;
    *" --help "* | *" -h "*)
        sed -n '2,6s/^# //p' "$0"
        echo "BUILD FLAGS are those of torch-buildkit build, which docs/commands.md lists."
        exit ;;
esac
caller=$PWD
cd "$(dirname "$0")"
venv=$PWD/${VENV:-.venv}
as_root=$([ "$(id -u)" = 0 ] || echo sudo)

offered() {
    apt-cache policy "$1" | grep -q '^ *[0-9][0-9]* '
}

# The build takes its mirror from apt's lists, so they must be there even if no package is missing.
install_packages() {
    missing=
    for package; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing="$missing $package"
    done
    if [ -z "$missing" ] && apt-get indextargets | grep -Eq '^Label: (Debian|Ubuntu)$'; then return; fi
    echo "Installing with apt, as root:${missing:- only its package lists}"
    $as_root apt-get update || echo "Some of apt's sources did not answer; going on with the others."
    known=
    for package in $missing; do
        if offered "$package"; then
            known="$known $package"
        else
            echo "This release has no package $package; going on without it."
        fi
    done
    # shellcheck disable=SC2086
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $known
}

install_tool() {
    if cmp -s pyproject.toml "$venv/installed.toml"; then return; fi
    echo "Installing with pip, into $venv: torch-buildkit, its dependencies and its test tools"
    if ! "${PYTHON:-python3}" -m venv "$venv"; then
        echo "Python cannot make a virtual environment. Run ./setup.sh install, which installs python3-venv." >&2
        exit 3
    fi
    "$venv/bin/python" -m pip install --quiet --upgrade 'pip>=23'
    "$venv/bin/python" -m pip install --quiet --editable '.[dev]'
    cp pyproject.toml "$venv/installed.toml"
}

# Where no service has registered the emulator with the kernel, as in a virtual machine without systemd.
register_emulator() {
    binfmt=/proc/sys/fs/binfmt_misc
    magic=$([ "$1" = aarch64 ] && echo b700 || echo 3e00)  # Distributions give the entry different names.
    if grep -Eqs "^magic 7f454c46.{28}$magic" $binfmt/* || [ ! -e "/usr/lib/binfmt.d/qemu-$1.conf" ]; then return; fi
    echo "Registering the emulator for $1 with the kernel, as root"
    [ -e $binfmt/register ] || $as_root mount -t binfmt_misc none $binfmt
    $as_root cp "/usr/lib/binfmt.d/qemu-$1.conf" $binfmt/register
}

if [ "${1:-}" = test ]; then
    shift
    install_tool
    exec "$venv/bin/python" -m pytest --numprocesses auto --dist worksteal "$@"
fi
if ! command -v apt-get > /dev/null; then
    echo "This script is for Debian and Ubuntu. Elsewhere, install Podman or Docker and run: pip install ." >&2
    exit 3
fi
# Without containers-storage, a user's Podman copies the whole image for each container.
engine="containers-storage fuse-overlayfs podman runc uidmap"
if ! command -v podman > /dev/null && docker version > /dev/null 2>&1; then engine=; fi
# On a Jetson, only crun keeps the groups that may open the GPU.
if [ -n "$engine" ] && [ -e /etc/nv_tegra_release ]; then engine="$engine crun"; fi
# shellcheck disable=SC2086
install_packages ca-certificates dpkg-dev g++ git mmdebstrap python3-dev python3-venv $engine
install_tool
command -v torch-buildkit > /dev/null || echo "To get the command torch-buildkit: export PATH=\"\$PATH:$venv/bin\"" >&2
if [ "${1:-}" = install ]; then exit; fi

cd "$caller"
case " $* " in
    *" --recipe "* | *" --recipe="*) ;;
    *) case ${1:--} in -*) set -- --recipe debian-cuda11 "$@" ;; esac ;;
esac
# A flag that cannot be used gives no plan here. The build below then says what is wrong.
machine=$("$venv/bin/torch-buildkit" build --container --dry-run "$@" 2> /dev/null |
    sed -n 's/^ *wheel: .* for linux \([a-z0-9_]*\),.*/\1/p' | grep -v -x "$(uname -m)" | head -n 1)
if [ -n "$machine" ]; then
    # Where qemu-user-static is gone, qemu-user-binfmt is static.
    install_packages binfmt-support "$(offered qemu-user-static && echo qemu-user-static || echo qemu-user-binfmt)"
    register_emulator "$machine"
fi
case " $* " in
    *" --dry-run "*) ;;
    *) echo "Building in a container. The first run downloads the toolchain, about 2 GB, into an image." ;;
esac
exec "$venv/bin/torch-buildkit" build --container "$@"
