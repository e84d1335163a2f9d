"""Trace an error of a compiler, a linker or CMake to the library that owns its name, header or file."""

from __future__ import annotations

import re
from typing import Any, Iterator, Mapping, NamedTuple, Sequence

from packaging.version import Version

from buildkit.diagnosis.data import load
from buildkit.diagnosis.failures import LONGEST_QUOTE, Failure
from buildkit.diagnosis.steps import fill

COMPILING = ("compiler", "nvcc")
_STANDARD = re.compile(r"std::|u?int\d+_t")  # Nearly every message mentions such a type.
#: Each compiler and locale quotes names in its own way.
_QUOTES = re.compile(r"""[^ -~\n]|["'`?]""")


class Blame(NamedTuple):
    """The causes that an error may have, the likeliest first, and the values for their fixes."""

    causes: Sequence[str]
    certain: bool
    values: Mapping[str, str]


def blame(failure: Failure, toolkit: str | None) -> Blame | None:
    """What libraries.yaml makes of an error, if it knows its form or the folder of its file.

    `toolkit` is the version of CUDA, if the log shows it.
    """
    if failure.kind not in (*COMPILING, "linker", "cmake", "build-tool", "other"):
        return None
    table = load("libraries")
    before, *lines = (line[-LONGEST_QUOTE:] for line in _QUOTES.sub("", failure.context).split("\n"))
    before = "" if before.lstrip().startswith("--") else before  # CMake's own searches may fail freely.
    context = " ".join([failure.unit or "", before, *lines])
    # The last two undo the wrapping of a narrow console.
    for text in (
        f"{before}\n{_QUOTES.sub('', failure.quote)}",
        *(gap.join([before, *lines[:3]]) for gap in ("", " ")),
    ):
        for form, name in _names(" ".join(text.split())):
            if verdict := _judge(form, name, context, toolkit):
                return verdict
    # Any other error only makes a candidate: of the library whose header it is in, or whose type it mentions.
    place, _, message = _QUOTES.sub("", failure.quote).replace("\\", "/").partition("error")
    words = (
        re.findall(r"[\w:]*(?:\w::\w|\w_\w|[a-z][A-Z]|[A-Z]{2}[a-z])[\w:]*", message)
        if failure.kind in COMPILING
        else []
    )
    suspects = [
        (each, place)
        for each, row in table["libraries"].items()
        if re.search(row.get("folders", "(?!)"), place)
    ]
    suspects += [(_owner(word, context), word) for word in words if not _STANDARD.match(word)]
    for library, name in suspects:
        if row := table["libraries"].get(library):
            return _of(library, row, row.get("usually", table["usually"]), False, name.strip(" :"))
    return None


def supplier(line: str) -> Mapping[str, str]:
    """The values that name the library of a symbol which the loader did not find."""
    found = re.search(r"undefined symbol: (\w+)", line)
    library = _owner(found[1], "") if found else ""
    row = load("libraries")["libraries"].get(library)
    return {"owner": library, "package": row.get("package", "")} if row else {}


def _owner(name: str, context: str) -> str:
    """The library that owns a name. In PyTorch's own source, its own names have none."""
    table = load("libraries")
    name = re.sub(r"^-l:?|\blib(?=[\w+-]+\.(?:so|a|lib)\b)", "", name)
    library = next((each for each, row in table["libraries"].items() if re.search(row["owns"], name)), "")
    return "" if library == "PyTorch" and re.search(table["own_source"], context) else str(library)


def _names(text: str) -> Iterator[tuple[str, str]]:
    """Each form that a text has, with its name. A member comes as `owner::member`."""
    for form, patterns in load("libraries")["forms"].items():
        for found in filter(None, (re.search(pattern, text) for pattern in patterns)):
            parts = dict.fromkeys([found.groupdict().get("of"), *found.groups()])
            yield form, "::".join(filter(None, parts))


def _judge(form: str, name: str, context: str, toolkit: str | None) -> Blame | None:
    table = load("libraries")
    if form == "warning":
        part = re.search(r"third_party[/\\](\w+)", context)
        return Blame(["warning-as-error"], True, {"warning": name, "part": part[1] if part else ""})
    library = _owner(name, context)
    row = table["libraries"].get(library, {})
    if form == "missing" and "bundled" in row:
        if re.search(table["built_first"], name):
            return _of(library, row, ["stale", "missing"], False, name)
        if re.search(table["own_source"], context) and "." in name:
            return Blame(["missing-submodule"], True, {"detail": f"{name} belongs to {library}."})
    for change, fault in (("removed", "too-new"), ("added", "too-old")) if form != "wrong-machine" else ():
        if version := _change(row, change, name):
            if (
                library == "CUDA"
                and toolkit
                and (Version(toolkit) < Version(version)) == (change == "removed")
            ):
                return _of(library, row, ["mixed"], False, name, f"CUDA {toolkit} has it.")
            return _of(library, row, [fault], True, name, f"{library} {version} {change} it.")
    if form in ("wrong-machine", "too-old", "missing"):
        return _of(library, row, [form], bool(library) or form != "missing" or name[:2] == "-l", name)
    if not library:
        return None
    faults = row.get("usually", table["usually"])
    if form == "unlinked":  # The headers have the name, and no library on the link line does.
        return _of(library, row, row.get("unlinked", ["missing", "too-old"]), False, name)
    return _of(library, row, faults, len(faults) == 1, name)


def _change(row: Mapping[str, Any], change: str, name: str) -> str | None:
    """The version of the library that made this change to the name."""
    return next((version for version, names in row.get(change, {}).items() if re.search(names, name)), None)


def _of(
    library: str, row: Mapping[str, Any], faults: Sequence[str], certain: bool, name: str, change: str = ""
) -> Blame:
    causes = {**load("libraries")["causes"], **row.get("causes", {})}
    wants = row.get("wants") or (load("libraries")["bundled"] if "bundled" in row else "")
    owner = f"{name} belongs to {library}. {change}".strip() if library else ""
    values = {key: row.get(key, "") for key in ("package", "switch", "show")}
    detail = fill([owner, wants], {"library": library}).strip()
    return Blame([causes[fault] for fault in faults], certain, {**values, "owner": library, "detail": detail})
