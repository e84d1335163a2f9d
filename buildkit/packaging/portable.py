"""Making a wheel install elsewhere: the system's libraries go into it, and NVIDIA's become dependencies."""

from __future__ import annotations

import posixpath
import re
import zipfile

from buildkit.engine.environment import installed, library_pins, make_venv
from buildkit.engine.job import Job
from buildkit.errors import BuildFailed
from buildkit.packaging.linking import Draft, Loaded, SystemLibrary
from buildkit.wheel.nvidia import is_driver, pip_library
from buildkit.wheel.rewrite import from_bytes, from_file, write_wheel
from buildkit.workdir.results import Packaged

#: patchelf 0.18 damages libraries.
TOOLS = ("auditwheel>=6.1", "patchelf>=0.17.2,!=0.18.*")


def make_tools(job: Job) -> str:
    """Returns the folder of their programs. Their environment is apart, as they need Python 3.8."""
    python = job.toolchain.tools_python
    identity = [python, job.plan.python, TOOLS, job.recipe.build.constraints]
    return posixpath.dirname(make_venv(job, job.workspace.root / "tools", python, TOOLS, identity))


def finish(draft: Draft) -> Packaged:
    """The last steps of packaging, for PyTorch and for an extra."""
    job = draft.job
    if not job.recipe.wheel.portable:
        _depend_on_nvidia(draft, {})
        draft.relink()
        return draft.write()
    tools = make_tools(job)
    draft.patchelf = f"{tools}/patchelf"
    draft.homes.update({posixpath.basename(name): posixpath.dirname(name) for name in draft.binaries})
    draft.relink()  # Or auditwheel might take the build folder's copies for the system's.
    loaded = draft.loaded_by([job.machine.path(draft.file(name)) for name in draft.binaries])
    _graft(draft, loaded, tools)
    _depend_on_nvidia(draft, dict(loaded.libraries) if job.recipe.wheel.cuda == "pip" else {})
    draft.relink(keep_absolute=False)
    return draft.write(installed(job.workspace.root / "tools"))


def _depend_on_nvidia(draft: Draft, libraries: dict[str, SystemLibrary]) -> None:
    """Of `libraries`, and of those that the build itself took from pip. A file's name ends in its version."""
    job = draft.job
    from_pip = dict(pin.split("==") for pins in library_pins(job).values() for pin in pins)
    requires = {}
    for name in sorted(draft.needed() - set(draft.homes)):
        package = pip_library(name, job.recipe.cuda.version)
        if package and (name in libraries or package.project in from_pip):
            version = from_pip.get(package.project) or libraries[name].path.rpartition(".so.")[2]
            requires[package.project] = package.requirement(version)
            draft.homes[name] = package.folder
    draft.changes.requires += requires.values()


def _graft(draft: Draft, loaded: Loaded, tools: str) -> None:
    """auditwheel gets a wheel of the binaries alone, which saves it from unpacking ten thousand files."""
    job, path = draft.job, draft.job.machine.path
    tag = f"py3-none-linux_{job.recipe.machine}"
    wheel, info = draft.folder / f"{draft.project}-0-{tag}.whl", f"{draft.project}-0.dist-info"
    texts = {"WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n"}
    texts["METADATA"] = f"Metadata-Version: 2.1\nName: {draft.project}\nVersion: 0\n"
    members = [from_file(name, draft.file(name)) for name in draft.binaries]
    write_wheel(
        wheel,
        members + [from_bytes(f"{info}/{n}", text.encode()) for n, text in texts.items()],
        compress=False,
    )
    repair = [f"{tools}/auditwheel", "repair"]
    env = {"PATH": f"{tools}:{job.plan.env['PATH']}"}
    offered = job.run([*repair, "--help"], env=env, capture_stdout=True).stdout
    options = [] if '"auto"' in offered else ["--plat", _newest_platform(offered, loaded.glibc)]
    options += ["--zip-compression-level", "0"] if "--zip-compression-level" in offered else []
    own = set(map(posixpath.basename, draft.binaries))
    for name in sorted({*draft.needed(), *loaded.libraries} - own):
        if name in draft.homes or is_driver(name) or pip_library(name, job.recipe.cuda.version):
            options += ["--exclude", name]
    job.note("auditwheel is bringing the system's libraries into the wheel")
    job.run([*repair, *options, "--wheel-dir", path(draft.folder / "repaired"), path(wheel)], env=env)
    [repaired] = (draft.folder / "repaired").glob("*.whl")
    draft.changes.platform = repaired.stem.rpartition("-")[2]
    by_file = {posixpath.basename(library.path): library for library in loaded.libraries.values()}
    with zipfile.ZipFile(repaired) as archive:
        for name in archive.namelist():
            if not name.endswith("/") and not name.startswith(info):
                # auditwheel puts a hash in the name of each library that it brings.
                plain = re.sub(r"-[0-9a-f]{8}(?=\.)", "", posixpath.basename(name))
                origin = None if name in draft.binaries else by_file.get(plain, SystemLibrary(plain))
                archive.extract(name, draft.folder)
                draft.put(name, draft.folder / name, origin)


def _newest_platform(offered: str, glibc: str) -> str:
    """For an auditwheel that cannot choose. It refuses a tag that would not be honest."""
    newest = int(glibc.rpartition(".")[2])
    tags = {
        int(minor): tag
        for tag, minor in re.findall(r"(manylinux_2_(\d+)_\w+)", offered)
        if int(minor) <= newest
    }
    if not tags:
        raise BuildFailed(f"auditwheel knows no platform for {glibc}. Set wheel.portable=false.")
    return str(tags[max(tags)])
