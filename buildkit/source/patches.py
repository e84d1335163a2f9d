"""Choosing patches, and applying them whole or not at all."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Sequence, get_args

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from buildkit.errors import BadInput, SourceFailed
from buildkit.host.driver import machine_type
from buildkit.recipe import Recipe
from buildkit.recipe.model import MachineType, OperatingSystem
from buildkit.source.git import git_environment
from buildkit.system import process
from buildkit.system.process import Completed

#: A patch is held in memory, and in the record.
MAX_BYTES = 16 << 20
_FIRST_CHANGE = re.compile(r"^(diff --git |--- .*\n\+\+\+ )", re.MULTILINE)
_FIELD = re.compile(r"^(reason|torch|platforms?)[ \t]*:(.*(?:\n[ \t]+\S.*)*)", re.MULTILINE | re.IGNORECASE)
#: Changes that a diff only mentions, and that git would pass over.
_NOT_HELD = re.compile(r"^(Binary files .* differ|Only in .+: .+|[-+]Subproject commit \w+.*)$", re.MULTILINE)


@dataclass(frozen=True)
class Patch:
    path: Path
    content: bytes
    reason: str
    #: Why it is not for this build, if it is not.
    skipped: str | None = None

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest()


def read_patches(paths: Sequence[Path], recipe: Recipe) -> list[Patch]:
    """Read each patch, and whether its `Torch:` or `Platform:` header names another target."""
    patches = []
    for path in dict.fromkeys(paths):
        if path.stat().st_size > MAX_BYTES:
            raise BadInput(f"{path} is over {MAX_BYTES >> 20} MiB. Build so large a change from a fork.")
        content = path.read_bytes()
        text = _as_git_wrote(content)
        first = _FIRST_CHANGE.search(text)
        if not first:
            raise BadInput(f"{path} is no patch in UTF-8. Make it with `git diff --binary --output=FILE`.")
        if not_held := _NOT_HELD.search(text):
            raise BadInput(
                f"{path} names a change that it does not hold: `{not_held[1][:100]}`. Make it with "
                "`git diff --binary --submodule=diff`."
            )
        header = {
            name.lower().rstrip("s"): value.split() for name, value in _FIELD.findall(text[: first.start()])
        }
        try:
            versions = SpecifierSet("".join(header.get("torch", ())))
        except InvalidSpecifier:
            raise BadInput(f"{path}: write the Torch: header like `Torch: >=2.0,<2.2`.") from None
        skipped = _other_platform(path, " ".join(header.get("platform", ())), recipe)
        if Version(recipe.torch).base_version not in versions:
            skipped = f"it is for PyTorch {versions}"
        patches.append(Patch(path, content, " ".join(header.get("reason", ())), skipped))
    return patches


def _as_git_wrote(content: bytes) -> str:
    """Return a patch without what an editor added. A CR in a header means that every line got one."""
    text = content.decode("utf-8-sig", "surrogateescape")
    if re.search(r"(?m)^(diff --git |--- .*\n\+\+\+ ).*\r$", text):
        text = text.replace("\r\n", "\n")
    return text if text.endswith("\n") else text + "\n"


def select_patches(recipe: Recipe) -> list[Patch]:
    """Return the patches that PyTorch's source gets."""
    return [patch for patch in read_patches(recipe.patches, recipe) if not patch.skipped]


def _other_platform(path: Path, header: str, recipe: Recipe) -> str | None:
    """Say why a `Platform:` header leaves this build out, if it does."""
    words = {machine_type(word.replace("-", "_")) for word in re.findall(r"[^\s,]+", header)}
    systems, machines = set(get_args(OperatingSystem)), set(get_args(MachineType))
    if words - systems - machines:
        raise BadInput(f"{path}: `Platform: {header}` may name only {', '.join(sorted(systems | machines))}.")
    fits = all(
        ours in words or not words & kind for ours, kind in ((recipe.os, systems), (recipe.machine, machines))
    )
    return None if fits else f"it is for {' '.join(sorted(words))}"


def apply_patch(patch: Patch, source: Path, temp: Path) -> bool:
    """Apply a patch, whole or not at all. Returns False if the source has the change already.

    git works on copies of the files, because it follows no link to a folder, as Debian's source has.
    """
    with tempfile.TemporaryDirectory(dir=temp) as temporary:
        trial = Path(temporary)
        changes_links = re.search(
            rb"(?m)^(index|(old|new|new file|deleted file) mode) .*120000", patch.content
        )
        places = {name: _place(source, name, follow=not changes_links) for name in _names(patch, trial)}
        for name, place in places.items():
            if place.is_file() or place.is_symlink():
                (trial / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(place, trial / name, follow_symlinks=False)
        result = _git_apply(patch, trial)
        if result.code and not _git_apply(patch, trial, "--reverse", "--check").code:
            return False
        if result.code:
            failed = re.search(r"patch failed: (.+):(\d+)", result.output)
            what = (
                f"the hunk at line {failed[2]} of {failed[1]} does not fit"
                if failed
                else result.tail(3).strip()
            )
            raise SourceFailed(
                f"The patch {patch.path.name} does not apply: {what}. "
                "Update the patch for this source, or take it out of `patches`."
            )
        for place in places.values():
            if place.is_file() or place.is_symlink():
                place.unlink()
        for name, place in places.items():
            if (trial / name).is_file() or (trial / name).is_symlink():
                place.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(trial / name, place, follow_symlinks=False)
    return True


def _names(patch: Patch, empty: Path) -> set[str]:
    """List the files that a patch changes. git gives new names only, so it is asked in reverse too."""
    names = set()
    for direction in ((), ("--reverse",)):
        result = _git_apply(patch, empty, "--numstat", "-z", *direction)
        if result.code:
            raise BadInput(
                f"{patch.path} cannot be read: {result.tail(2).strip()}. Make it with `git diff --binary`."
            )
        names |= {row.split("\t", 2)[-1] for row in result.stdout.split("\0")} - {""}
    if any(name.startswith("/") or ".." in PurePosixPath(name).parts for name in names):
        raise BadInput(f"{patch.path} changes files outside the source. Make it with `git diff` at the top.")
    return names


def _place(source: Path, name: str, follow: bool) -> Path:
    path = source / name
    place = Path(os.path.realpath(path)) if follow else Path(os.path.realpath(path.parent), path.name)
    if source not in place.parents:
        raise SourceFailed(f"A patch changes {name}, a link out of the source. Patch the real file.")
    return place


def _git_apply(patch: Patch, folder: Path, *options: str) -> Completed:
    # Outside any repository git patches plain files, so those of submodules too.
    env = {**git_environment(), "GIT_CEILING_DIRECTORIES": str(folder.parent)}
    command = ["git", "-c", "core.autocrlf=false", "apply", "--whitespace=nowarn", "--ignore-whitespace"]
    plain, content = folder.with_suffix(".patch"), _as_git_wrote(patch.content)
    plain.write_bytes(content.encode(errors="surrogateescape"))
    if re.search(r"(?m)^diff --git (.+) \1$", content):  # Made with --no-prefix, so no a/ or b/ to drop.
        command.append("-p0")
    return process.run([*command, *options, str(plain)], cwd=folder, env=env, capture_stdout=True)
