"""Virtual environments, and all else that a build installs with pip."""

from __future__ import annotations

import os
import re
import shutil
from importlib import metadata
from pathlib import Path
from typing import Sequence

from packaging.utils import canonicalize_name

from buildkit.engine.job import Job, scripts_folder
from buildkit.engine.offline import from_cache, name_missing_package
from buildkit.errors import SourceFailed
from buildkit.system.files import digest, read_if_there, remove_tree, write_text

#: Says what a folder holds, once it is whole.
WHOLE = ".buildkit-whole"
#: The pip of an old Python knows neither today's wheel tags nor --prefer-binary. It also takes a pip that
#: its Python cannot run from an index that does not say which Pythons a file is for.
_PIP_BELOW = {"3.6": "22", "3.7": "24.1", "3.8": "25.1", "3.9": "26.1"}
PIP = (
    *(f"pip>=21,<{limit}; python_version == '{python}'" for python, limit in _PIP_BELOW.items()),
    "pip>=21; python_version >= '3.10'",
)


def pip_env(job: Job) -> dict[str, str]:
    """Where pip gets its packages: from the host's indexes or, offline, from what `fetch` has saved."""
    if job.request.offline:
        return from_cache(job)
    place = job.machine.path(job.workspace.cache.wheels)
    return {**job.machine.pip_env(), **({"PIP_CACHE_DIR": f"{place}/pip"} if job.machine.image else {})}


def make_venv(
    job: Job,
    folder: Path,
    python: str,
    requirements: Sequence[str],
    identity: object,
    *,
    system: bool = False,
) -> str:
    """Returns the environment's interpreter. One that is whole, with the same `identity`, is kept."""
    inner = job.machine.path(
        scripts_folder(job.recipe, folder) / ("python.exe" if job.recipe.os == "windows" else "python")
    )
    if not is_whole(folder, identity):
        _discard(folder)
        options = ["--system-site-packages", *([] if requirements else ["--without-pip"])] if system else []
        job.run(
            [python, "-m", "venv", *options, job.machine.path(folder)], SourceFailed, cwd=job.workspace.temp
        )
        for words in (PIP, ["--prefer-binary", *requirements]) if requirements else ():
            _install(job, inner, words)
        write_text(folder / WHOLE, digest(identity))
    return inner


def make_library(job: Job, name: str, wanted: Sequence[str]) -> None:
    """Lay out one of NVIDIA's libraries from pip, such as cudnn, as CMake expects an installed one."""
    folder = job.workspace.root / name
    if is_whole(folder, wanted):
        return
    _discard(folder)
    _install(job, job.plan.python, ["--no-deps", "--target", job.machine.path(folder), *wanted])
    libraries = sorted(folder.glob(f"nvidia/{name}/lib/lib{name}*.so.*"))
    if not libraries:
        raise SourceFailed(f"cuda.{name} brings no lib{name}. Name a package such as nvidia-{name}-cu11.")
    for part in ("include", "lib"):
        (folder / part).mkdir(exist_ok=True)
    for header in folder.glob(f"nvidia/{name}/include/*"):
        if header.is_dir() and header.name != "__pycache__":
            shutil.copytree(header, folder / "include" / header.name)
        elif header.suffix == ".h":
            shutil.copy(header, folder / "include")
    for library in libraries:
        for link in (library.name, library.name.rpartition(".")[0]):
            (folder / "lib" / link).symlink_to(os.path.relpath(library, folder / "lib"))
    write_text(folder / WHOLE, digest(wanted))


def library_pins(job: Job) -> dict[str, tuple[str, ...]]:
    """Return the packages that pip installed for each of the recipe's libraries."""
    return {name: installed(job.workspace.root / name) for name in job.recipe.cuda.from_pip}


def installed(folder: Path) -> tuple[str, ...]:
    """`name==version` for each package of an environment, or of a folder that pip has installed into."""
    sites = [folder, *folder.glob("lib/python*/site-packages"), folder / "Lib/site-packages"]
    found = metadata.distributions(path=list(map(str, sites)))
    return tuple(sorted({f"{canonicalize_name(one.metadata['Name'])}=={one.version}" for one in found}))


def is_whole(folder: Path, identity: object) -> bool:
    return read_if_there(folder / WHOLE) == digest(identity)


def _discard(folder: Path) -> None:
    (folder / WHOLE).unlink(missing_ok=True)
    remove_tree(folder)


def _install(job: Job, python: str, words: Sequence[str]) -> None:
    if job.request.offline:  # `fetch` has saved the wheel that such a URL names.
        words = [re.sub(r"\s*@\s*https?://\S+", " ", word).strip() for word in words]
    command = [python, "-m", "pip", "install", *words]
    if job.recipe.build.constraints:
        file = job.workspace.temp / "constraints.txt"
        write_text(file, "\n".join(job.recipe.build.constraints) + "\n")
        command += ["--constraint", job.machine.path(file)]
    result = job.attempt(command, cwd=job.workspace.temp, env=pip_env(job))
    if result.code:
        name_missing_package(job, result.output)
        raise job.failure(command, result, SourceFailed)
