"""From a situation to the routes that really apply to it, as commands. routes.yaml holds the data."""

from __future__ import annotations

import re
import textwrap
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import Any, Callable, Iterator, Mapping, Sequence

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from buildkit import recorder
from buildkit.diagnosis.data import load
from buildkit.diagnosis.situation import Situation
from buildkit.diagnosis.steps import fill
from buildkit.recipe import Recipe, limits, load_recipe
from buildkit.recipe.refusals import known_problems, releases_that_build

BLACKWELL_CUDA = "12.8"


def advise(names: Sequence[str], situation: Situation, *, every_route: bool = True) -> str:
    """The named routes that apply, or only the first of them. Empty if none does."""
    kinds = _possible_machines(situation) if "build" in names else {}
    by_kind = {kind: next(_applying(names, known), None) for kind, known in kinds.items()}
    if by_kind and all(by_kind.values()):
        routes = ["\n".join(f"On {kind}: {text}" for kind, text in by_kind.items())]
    else:
        routes = list(islice(_applying(names, situation), None if every_route else 1))
    meanwhile = _nsight(situation) if "nsight" in names else None
    if meanwhile:  # It mends nothing, so it comes after the reason why nothing else is offered.
        routes = [*(routes or [why_no_route(situation)]), meanwhile]
    if len(routes) < 2 or not every_route:
        return "".join(routes[:1])
    return "\n".join(f"{number}. {textwrap.indent(text, '   ')[3:]}" for number, text in enumerate(routes, 1))


def _possible_machines(situation: Situation) -> dict[str, Situation]:
    """A text from Linux often does not show what kind of machine it is from."""
    if situation.platform != "linux" or situation.interpreter or situation.capability:
        return {}
    jetson = replace(situation, platform="jetson").completed()
    if situation.machine == "aarch64":
        return {"a Jetson": jetson, "an Arm server": situation}
    return {} if situation.machine else {"a Jetson": jetson, "x86-64": replace(situation, machine="x86_64")}


def _applying(names: Sequence[str], situation: Situation) -> Iterator[str]:
    if situation.platform == "jetson":  # Few boards run an official wheel, and their users seldom know it.
        names = sorted(names, key=lambda name: name != "official-wheel")
    return (text for name in names if name in ROUTES and (text := ROUTES[name](situation)))


def why_no_route(situation: Situation) -> str:
    texts, fact = load("routes")["lacking"], _lacking_fact(situation)
    return fill(texts["fact"], {"fact": fact}) or fill(texts["route"], {})


def _lacking_fact(situation: Situation) -> str | None:
    if not situation.platform:
        return "the system"
    unsure = (situation.platform, situation.machine) == ("linux", "aarch64") and not situation.interpreter
    if not situation.machine or unsure:
        return "the kind of machine (x86-64, Jetson or Arm server)"
    return "the version of JetPack" if situation.platform == "jetson" and not situation.l4t else None


def _text(name: str, **values: str | None) -> str:
    return fill(load("routes")["texts"][name], values)


def _official_wheel(situation: Situation) -> str | None:
    official = load("routes")["official"]
    first = official["first"].get(f"{situation.system} {situation.machine}")
    if situation.platform == "jetson":  # Only the newest JetPacks run them, each with its own CUDA.
        jetpack = load("routes")["jetpacks"].get(situation.l4t, {})
        if not (first := jetpack.get("official")):
            return None
        situation = replace(situation, cuda=jetpack["cuda"][0], python=situation.python or jetpack["python"])
        if not (situation.interpreter or situation.environment):
            situation = replace(situation, environment="system")
    if not first:
        return None
    if command := _conda_package(situation):
        return command
    python = situation.python
    choice = _nearest_wheel(situation, first, python) if python else None
    if choice and situation.conda_prefix:
        install, why = "conda", "pip must not replace what conda installed"
        choice = _nearest_wheel(situation, first, official["new_python"])
    elif choice and situation.environment == "system":
        install, why = "venv", "The system's own Python is not for pip to change"
    elif choice:
        install, why = "in-place", ""
    elif situation.environment == "conda" or situation.system == "windows":
        choice = _nearest_wheel(situation, first, official["new_python"])
        install = "conda" if situation.environment == "conda" else "windows"
        why = f"This Python is {python}" if python else "The version of this Python is not known"
    elif situation.machine == "x86_64" and (
        Version(python) < Version("3.6") if python else not (situation.driver or situation.capability)
    ):
        return _text("any-official-wheel")
    else:
        choice = None if python else _nearest_wheel(situation, first, official["new_python"])
        install, why = "venv", "The version of this Python is not known"
    if not choice:
        return None
    release, cuda = choice
    flavour, row = _flavour(cuda), official["releases"][release]
    if situation.torch == f"{release}+{flavour}":
        return None
    # Before 2.0, PyTorch's index lacks the wheel's dependencies.
    flag = "--index-url" if Version(release).major >= 2 else "--extra-index-url"
    wheel = f"torch=={release}+{flavour} {flag} {official['index']}/{flavour}"
    values = {**situation.values(), "wheel": wheel, "why": why, "new_python": official["new_python"]}
    any_gpu = not situation.capability and not situation.cuda and Version(cuda) < Version(BLACKWELL_CUDA)
    return _text(
        "official-wheel",
        release=release,
        cuda=cuda,
        pythons=" to ".join(row["python"]),
        first_on_windows=first if situation.system == "windows" else None,
        flavour=flavour,
        blackwell=_flavour(BLACKWELL_CUDA) if any_gpu and BLACKWELL_CUDA in row["cuda"] else None,
        install=fill(load("routes")["installs"][install], values),
    )


def _conda_package(situation: Situation) -> str | None:
    """conda-forge's build, for a PyTorch that conda installed, or may have."""
    row = load("routes")["conda"]
    if situation.environment != "conda" and not situation.conda_prefix:
        return None
    if (situation.system, situation.machine) != ("linux", "x86_64") or not _runs(row["cuda"], situation):
        return None
    if (situation.python and situation.python not in SpecifierSet(row["python"])) or (
        situation.interpreter and not situation.conda_prefix  # Its files were read, and pip installed it.
    ):
        return None
    release = max(situation.release or Version("0"), Version(row["first"]))
    prefix = f"--prefix {situation.quote(situation.conda_prefix)} " if situation.conda_prefix else ""
    unsure = None if prefix else "pip uninstall torch"
    return _text("conda-package", release=f"{release.major}.{release.minor}", prefix=prefix, unsure=unsure)


def _flavour(cuda: str) -> str:
    return "cu" + cuda.replace(".", "")


def _nearest_wheel(situation: Situation, first: str, python: str) -> tuple[str, str] | None:
    """The release and the CUDA nearest to the user's, among those that run on this Python, GPU and driver."""
    fitting = {
        release: cudas
        for release, row in load("routes")["official"]["releases"].items()
        if Version(release) >= Version(first)
        and Version(row["python"][0]) <= Version(python) <= Version(row["python"][1])
        and (cudas := [cuda for cuda in row["cuda"] if _runs(cuda, situation)])
    }
    if not fitting:
        return None
    # With no version to stay near, take the last one that most drivers run.
    widely_run = [release for release, cudas in fitting.items() if Version(cudas[0]).major < 12]
    usual = Version((widely_run or list(fitting))[-1 if widely_run else 0])
    release = _nearest(list(fitting), _version_to_keep(situation) or usual)
    wanted = Version(situation.cuda or f"{min(int(situation.driver or 11), 12)}.0")
    same_major = [cuda for cuda in fitting[release] if Version(cuda).major == wanted.major]
    return release, _nearest(same_major or fitting[release], wanted)


def _runs(cuda: str, situation: Situation) -> bool:
    if situation.driver and Version(cuda).major > int(situation.driver):
        return False
    if situation.platform == "jetson":
        return cuda == situation.cuda
    known = limits.capability_range(cuda)
    if not (situation.capability and known):
        return True
    gpu = Version(situation.capability)  # It also runs code for earlier GPUs of its own generation.
    return Version(known[0]) <= gpu and gpu.major <= Version(known[1]).major


def _version_to_keep(situation: Situation) -> Version | None:
    release = situation.release
    return release if release and release >= limits.first_torch("with_kineto") else None


def _nearest(versions: Sequence[str], wanted: Version) -> str:
    """That version, or the next one after it, or the last one before it."""
    ordered = sorted(versions, key=Version)
    return next((version for version in ordered if Version(version) >= wanted), ordered[-1])


def _retrofit(situation: Situation) -> str | None:
    row, release = load("routes")["retrofit"], situation.release
    kind = "jetson" if situation.platform == "jetson" else f"{situation.system} {situation.machine}"
    platform = row["platforms"].get(kind)
    if release and not recorder.OLDEST <= release.release[:2] <= recorder.NEWEST:
        return None
    if situation.platform == "macos" or (situation.platform and situation.machine and not platform):
        return None
    # A text may be from another machine, and its Python may be too old for this tool.
    named = situation.target or (situation.interpreter and situation.target is not None)
    flags = (situation.target or ()) if named or not platform else ("--platform", platform)
    return _text(
        "retrofit",
        command=_command(situation, "retrofit", *flags),
        where=row["where"]["anywhere" if "--platform" in flags else "named" if named else "on-path"],
        python=situation.values()["python"],
        allow="PIP_BREAK_SYSTEM_PACKAGES=1 " if situation.environment == "system" else None,
        root=row["root"] if situation.platform == "jetson" else None,
    )


def _build(situation: Situation) -> str | None:
    """The first recipe that keeps the user's release. Recipes for the user's CUDA are tried first."""
    cuda, wanted = situation.cuda or situation.toolkit, _version_to_keep(situation)
    rows = [
        row
        for row in load("routes")["builds"]
        if all(re.fullmatch(pattern, getattr(situation, fact) or "") for fact, pattern in row["when"].items())
    ]
    rows.sort(key=lambda row: bool(cuda and "cuda" in row and cuda not in SpecifierSet(row["cuda"])))
    older = []
    for release, text in filter(None, (_build_with(row, situation) for row in rows)):
        if not wanted or situation.building or release.release[:2] >= wanted.release[:2]:
            return text
        older.append((release, text))
    # Going back is worth hours only where nothing else is to be had.
    return max(older)[1] if older and not _official_wheel(situation) else None


def _build_with(row: Mapping[str, Any], situation: Situation) -> tuple[Version, str] | None:
    """The release nearest to the user's that a recipe builds, and the step that does so."""
    shipped, settings = _recipe(row["recipe"]), list(row.get("set", []))
    cuda = situation.cuda or situation.toolkit
    if cuda and cuda != shipped.cuda.version and "cuda" in row and cuda in SpecifierSet(row["cuda"]):
        settings.append(f"cuda.version={cuda}")
    jetpack = load("routes")["jetpacks"].get(situation.l4t)
    gpus = [situation.capability] if situation.capability else jetpack["capabilities"] if jetpack else []
    if gpus and list(shipped.cuda.architectures) != gpus:
        settings.append(f"cuda.architectures={','.join(gpus)}")
    tools = {"Python": situation.python} if situation.python else {}
    if situation.python and row.get("python") != "fixed" and shipped.python != f"python{situation.python}":
        settings.append(f"python=python{situation.python}")
    recipe = _recipe(row["recipe"], *settings)
    releases = releases_that_build(recipe, tools) or [recipe.torch]
    release = _nearest(releases, _version_to_keep(situation) or Version(recipe.torch))
    if release != recipe.torch:
        settings.insert(0, f"torch={release}")
    flags = row.get("flags", [])
    if known_problems(_recipe(row["recipe"], *settings), tools, container="--container" in flags):
        return None
    words = ["--recipe", row["recipe"], *(word for each in settings for word in ("--set", each))]
    command = _command(situation, "build", *words, *flags)
    where = row["where"] + (f" ({jetpack['name']})" if jetpack else "")
    return Version(release), _text("build", release=release, where=where, command=command)


@lru_cache(maxsize=None)
def _recipe(name: str, *settings: str) -> Recipe:
    return load_recipe(name, settings)


def _command(situation: Situation, *words: str) -> str:
    return " ".join(["torch-buildkit", *map(situation.quote, words)])


def _nsight(situation: Situation) -> str | None:
    nsys = "sudo nsys" if situation.platform == "jetson" else "nsys"
    return None if situation.platform == "macos" else _text("nsight", nsys=nsys)


ROUTES: Mapping[str, Callable[[Situation], str | None]] = {
    "profiler-call": lambda _: _text("profiler-call"),
    "official-wheel": _official_wheel,
    "retrofit": _retrofit,
    "build": _build,
}
