"""The copies of CUPTI that a companion carries. It uses one only where the machine has none that fits."""

from __future__ import annotations

from pathlib import Path

from buildkit import recorder
from buildkit.errors import BadInput
from buildkit.events import Reporter
from buildkit.retrofit.packages import fetch_package
from buildkit.retrofit.platforms import PLATFORMS, CompanionPlatform
from buildkit.wheel.binary import CorruptBinary, read_linkage
from buildkit.wheel.facts import CUPTI_LIBRARY

#: One for each major version of CUDA. Together they know every GPU and driver since CUDA 11.
PIP_PACKAGES = {
    "11": "nvidia-cuda-cupti-cu11==11.8.87",
    "12": "nvidia-cuda-cupti-cu12==12.9.79",
    "13": "nvidia-cuda-cupti==13.0.85",
}


def from_pip(platform: CompanionPlatform, reporter: Reporter) -> dict[str, Path]:
    """Return NVIDIA's libraries with their licences, by their names in the companion."""
    files = {}
    for major, requirement in PIP_PACKAGES.items():
        folder = fetch_package(requirement, reporter, platform.pip_tags)
        for path in (*_libraries(folder), *folder.glob("*.dist-info/**/License.txt")):
            files[f"{recorder.BUNDLED}/{major}/{path.name}"] = path
    return files


def from_path(place: Path, platform: CompanionPlatform) -> dict[str, Path]:
    """Return the library that `--cupti` names, or the one in that folder, by its name in the companion."""
    for path in _libraries(place) if place.is_dir() else filter(Path.is_file, [place]):
        try:
            with path.open("rb") as file:
                linkage = read_linkage(file)
        except CorruptBinary:
            continue
        same_platform = PLATFORMS.get((linkage.system, linkage.machine)) == platform
        if same_platform and b"cuptiActivityRegisterCallbacks" in path.read_bytes():
            name = "cupti64_chosen.dll" if platform.is_windows else "libcupti.so"
            return {f"{recorder.BUNDLED}/{recorder.CHOSEN}/{name}": path}
    raise BadInput(
        f"There is no CUPTI for {platform.tag} at {place}. Give --cupti a libcupti.so, a cupti64_*.dll or a "
        "CUDA toolkit's folder, or leave the flag out."
    )


def _libraries(folder: Path) -> list[Path]:
    return sorted(p for p in folder.rglob("*cupti*") if CUPTI_LIBRARY.fullmatch(p.name) and p.is_file())
