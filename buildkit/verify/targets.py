"""From what the user names to something that can be read: wheels here or far away, and installs."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, Callable, TypeVar
from urllib.parse import urlsplit

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from buildkit.errors import BadInput
from buildkit.events import Reporter
from buildkit.system.download import OPEN, Access, NoRanges, RemoteFile, download, local_path
from buildkit.system.redaction import hide
from buildkit.wheel.facts import NotTorch, WheelFacts, read_wheel
from buildkit.wheel.index import file_name

T = TypeVar("T")


@dataclass(frozen=True)
class Wheel:
    """A wheel at a path, or at a URL that may hold credentials and is never shown as it is."""

    source: Path | str
    access: Access = OPEN
    in_folder: bool = False
    label: str = ""  # Takes the place of a name that another wheel has too.

    @property
    def name(self) -> str:
        if isinstance(self.source, Path):
            return self.source.name
        return file_name(self.source) or hide(self.source)

    def facts(self, scratch: Path, reporter: Reporter) -> WheelFacts:
        try:
            return self.read(lambda file: read_wheel(file, reporter), scratch, reporter)
        except NotTorch as error:
            if re.match(r"torch\b", self.name, re.I):  # Not another project's wheel, but a damaged torch.
                raise BadInput(str(error)) from None
            raise

    def read(self, reader: Callable[[BinaryIO], T], scratch: Path, reporter: Reporter) -> T:
        try:
            if isinstance(self.source, str):
                try:
                    with RemoteFile(self.source, self.access) as remote:
                        return reader(remote)  # type: ignore[arg-type]
                except NoRanges:
                    reporter.note(f"{self.name}: the server sends no ranges, so the whole file is fetched")
            with self.file(scratch, reporter).open("rb") as file:
                return reader(file)
        except BadInput as error:
            raise type(error)(f"{self.label or self.name}: {error}") from None
        except (PermissionError, FileNotFoundError) as error:
            raise BadInput(f"Cannot read {error.filename}: {error.strerror}. Check the path.") from None

    def file(self, scratch: Path, reporter: Reporter) -> Path:
        """The whole wheel on this machine, fetched into `scratch` at most once."""
        if isinstance(self.source, Path):
            return self.source
        path = scratch / (self.name if re.fullmatch(r"[\w.+!-]{1,200}\.whl", self.name) else "torch.whl")
        if not path.is_file():
            stated = re.search(r"#sha256=([0-9a-fA-F]{64})", self.source)
            sha256 = stated[1] if stated else None
            download(self.source, path, sha256=sha256, reporter=reporter, access=self.access)
        return path


def kept_apart(wheels: list[Wheel]) -> list[Wheel]:
    """Drop a wheel that is named twice, and label different ones of one name with where they are."""
    distinct = list({wheel.source: wheel for wheel in wheels}.values())
    names = [wheel.name for wheel in distinct]
    return [
        replace(wheel, label=hide(str(wheel.source))) if names.count(wheel.name) > 1 else wheel
        for wheel in distinct
    ]


def requirement(word: str) -> SpecifierSet | None:
    """The versions that `torch==X` asks for; None if the word is a path or a URL."""
    if not re.fullmatch(r"torch\s*([=<>~!].*)?", word) or os.path.exists(word):
        return None
    try:
        return SpecifierSet(word[len("torch") :])
    except InvalidSpecifier:
        raise BadInput(f"{word!r} is not a requirement. Write it like torch==2.6.0.") from None


def find_wheels(word: str, access: Access = OPEN) -> list[Wheel]:
    """The wheels that a file, a folder or a URL stands for."""
    if not word.strip():
        raise BadInput("The name of a wheel is empty. Check the variable that should hold it.")
    try:
        if re.match("https?://", word, re.I) and urlsplit(word).hostname:
            return [Wheel(word, access)]
        path = local_path(word) or Path(word).expanduser()
    except (ValueError, RuntimeError):
        raise BadInput(f"{hide(word)} is neither a URL nor a path. Check it.") from None
    if os.path.isfile(path):
        return [Wheel(path.absolute())]
    if not os.path.isdir(path):
        raise BadInput(f"{hide(word)}: no such file. Name a wheel, a folder, an http(s) URL or torch==X.")
    found = [
        Wheel(wheel.absolute(), in_folder=True) for wheel in sorted(path.glob("*.whl")) if wheel.is_file()
    ]
    if not found:
        raise BadInput(f"{word} holds no .whl file. For an installed PyTorch, use --env.")
    return found
