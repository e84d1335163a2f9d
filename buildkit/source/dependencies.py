"""What a recipe's wheels will depend on, known before they are built. No code of the source is run."""

from __future__ import annotations

import ast
import sys
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Iterable, Iterator

from packaging.requirements import InvalidRequirement, Requirement

from buildkit.errors import SourceFailed
from buildkit.recipe import Recipe
from buildkit.system.files import read_if_there
from buildkit.wheel.nvidia import pip_libraries

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


def declared_by(source: Path) -> list[str]:
    """Read a source's dependencies from its setup.py and pyproject.toml, less PyTorch itself."""
    scripts = [source / "setup.py", source / "tools/metadata/dependencies.py"]  # The second is from 2.14 on.
    try:
        project = tomllib.loads(read_if_there(source / "pyproject.toml").lstrip("\ufeff")).get("project", {})
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # About the escapes in its strings.
            setup, listed = (ast.parse(script.read_bytes() if script.is_file() else "") for script in scripts)
    except (SyntaxError, ValueError) as error:
        raise SourceFailed(
            f"Cannot read the dependencies in setup.py and pyproject.toml: {error}. Correct the source, or "
            "run this tool with a Python as new as the wheel's."
        ) from None
    texts = [*project.get("dependencies", []), *_strings(ast.Name("BASE_DEPENDENCIES"), listed, frozenset())]
    for node in ast.walk(setup):
        if isinstance(node, ast.keyword) and node.arg == "install_requires":
            texts += _strings(node.value, setup, frozenset())
    return _requirements(texts)


def added_by(recipe: Recipe, cudnn_major: str = "") -> list[str]:
    """Return the dependencies that the build adds. `cudnn_major` is that of the build machine's own cuDNN."""
    added = recipe.env.get("PYTORCH_EXTRA_INSTALL_REQUIREMENTS", "").split("|")
    added += [*recipe.cuda.cudnn, *recipe.cuda.nccl]
    added += [recipe.cupti.requirement if recipe.cupti.ship == "dependency" else ""]
    if recipe.wheel.portable and recipe.wheel.cuda == "pip":
        for name, library in pip_libraries(recipe.cuda.version).items():
            if name == "cudnn":
                added += [library.requirement(cudnn_major)] if cudnn_major and not recipe.cuda.cudnn else []
            elif library.usual:
                added.append(library.project)
    return _requirements(added)


def _requirements(texts: Iterable[str]) -> list[str]:
    found = []
    for text in dict.fromkeys(texts):
        with suppress(InvalidRequirement):
            found += [text.strip()] if Requirement(text).name != "torch" else []
    return found


def _strings(node: ast.AST | None, tree: ast.Module, entered: frozenset[str]) -> Iterator[str]:
    """Yield each string that an expression may hold. Both sides of an `if` statement count."""

    def of(*nodes: ast.AST | None, within: frozenset[str] = entered) -> list[str]:
        return [text for one in nodes for text in _strings(one, tree, within)]

    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    elif isinstance(node, (ast.List, ast.Tuple)):
        yield from of(*node.elts)
    elif isinstance(node, ast.Starred):
        yield from of(node.value)
    elif isinstance(node, ast.IfExp):  # As in `"pillow-simd" if it is installed else "pillow"`.
        yield from of(node.orelse)
    elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        left, right = of(node.left), of(node.right)
        # Either two lists, or a name and its versions.
        versions = len(left) == len(right) == 1 and not right[0].lstrip()[:1].isalnum()
        yield from [left[0] + right[0]] if versions else [*left, *right]
    elif isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
        yield from of(node.func)
    elif isinstance(node, ast.Name) and node.id not in entered:
        yield from of(*_given_to(node.id, tree), within=entered | {node.id})


def _given_to(name: str, tree: ast.Module) -> Iterator[ast.AST | None]:
    """Yield all that a variable is set to or extended by, or that a function returns."""

    def named(nodes: Iterable[ast.AST]) -> bool:
        return any(isinstance(node, ast.Name) and node.id == name for node in nodes)

    for node in ast.walk(tree):
        if isinstance(node, (ast.Assign, ast.AnnAssign, ast.AugAssign)):
            if named(node.targets if isinstance(node, ast.Assign) else [node.target]):
                yield node.value
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            if node.func.attr in ("append", "extend") and named([node.func.value]):
                yield from node.args
        elif isinstance(node, ast.FunctionDef) and node.name == name:
            yield from (inner.value for inner in ast.walk(node) if isinstance(inner, ast.Return))
