"""A Debian mirror and Debian's keys, also on a host whose apt knows neither."""

from __future__ import annotations

import re
import shutil
from contextlib import suppress
from pathlib import Path

from buildkit.errors import Finding, NotReady
from buildkit.machine.engine import find_engine
from buildkit.recipe import Recipe
from buildkit.system import process
from buildkit.system.download import DownloadFailed, download
from buildkit.system.files import read_if_there

#: Debian's own image of a release.
OFFICIAL_IMAGE = "docker.io/library/debian:{}"
#: Versions of debian-archive-keyring with the keys of Debian 12 and 13. A mirror drops a replaced one.
KEYRINGS = {
    "2023.3+deb12u2": "f699e2f88dca05212f2a452b58475f2993cb6993dfbafb1d0205a3291eb8b4b8",
    "2025.1": "9ea7778e443144ca490668737a8ab22dd3e748bb99e805e22ec055abeb3c7fac",
}
_LIST_MIRRORS = ("apt-get", "indextargets", "--format", "$(REPO_URI)")
NO_MIRROR = Finding(
    "no-debian-mirror",
    "apt knows no Debian mirror on this machine.",
    "On Debian, run `sudo apt-get update`. Elsewhere, add --container, or take a mirror from "
    "https://www.debian.org/mirror/list and add --set debian_mirror=URL.",
)


def debian_mirror(recipe: Recipe) -> str:
    """Return the mirror to use. As a last resort, ask Debian's own image, which may have to be pulled."""
    if mirror := known_mirror(recipe):
        return mirror
    with suppress(NotReady):
        engine, image = find_engine(), OFFICIAL_IMAGE.format("stable")
        asking = [
            "run",
            "--rm",
            "--network=none",
            *engine.options,
            image,
            *_LIST_MIRRORS,
            "--no-release-info",
        ]
        if mirror := _first_mirror(engine.ask(*asking)):
            return mirror
    raise NotReady(f"{recipe.name} needs Debian's packages.", [NO_MIRROR])


def known_mirror(recipe: Recipe) -> str | None:
    """Return the recipe's mirror, or apt's, or the one that mmdebstrap uses by default."""
    return recipe.debian_mirror.rstrip("/") or apts_mirror() or _mmdebstraps_mirror()


def apts_mirror() -> str | None:
    """Return the Debian mirror of this host's apt. A host that has one also has Debian's keys."""
    if not shutil.which("apt-get"):
        return None
    return _first_mirror(process.run([*_LIST_MIRRORS, "Label: Debian"], capture_stdout=True).stdout)


def fetch_keyring(mirror: str, folder: Path) -> Path | None:
    """Unpack Debian's keys into a folder. The pinned hash vouches for them, as no key of the host can."""
    for version, sha256 in KEYRINGS.items():
        package = folder / f"debian-archive-keyring_{version}_all.deb"
        try:
            download(f"{mirror}/pool/main/d/debian-archive-keyring/{package.name}", package, sha256=sha256)
        except DownloadFailed as error:
            if error.status == 404:
                continue
            raise
        if not process.run(["dpkg-deb", "--extract", str(package), str(folder)]).code:
            return folder / "usr/share/keyrings/debian-archive-keyring.gpg"
    return None


def _first_mirror(listed: str) -> str | None:
    for uri in listed.split():
        if uri.startswith("mirror+file:"):  # A file that lists mirrors, as on Debian's cloud images.
            uri = Path(uri.partition(":")[2].rstrip("/")).read_text().split()[0]
        if uri.startswith(("http://", "https://")):
            return uri.rstrip("/")
    return None


def _mmdebstraps_mirror() -> str | None:
    """Read the default from the script itself, since no option prints it."""
    program = shutil.which("mmdebstrap")
    found = program and re.search(r"my \$mirror\s*= '(http\S+)'", read_if_there(Path(program)))
    return found[1] if found else None
