"""A module imports only from its own folder or from lower ones, and each kind of side effect has one home."""

import ast
from collections import Counter

import pytest

from buildkit.system.files import PACKAGE

#: From the lowest up. Folders of one layer do not import each other, so there can be no circle.
LAYERS = [
    {"errors", "events", "standalone", "recorder"},
    {"system"},
    {"host"},
    {"recipe"},
    {"diagnosis"},
    {"machine", "wheel"},
    {"toolchain"},
    {"verify"},
    {"doctor", "retrofit"},
    {"workdir"},
    {"source"},
    {"engine", "cleaning"},
    {"packaging"},
    {"record", "offline"},
    {"pytorch"},
    {"cli"},
    {"__init__", "__main__"},
]
HOMES = {
    "invoke": set(),
    "tqdm": {"cli"},
    "subprocess": {"system", "standalone"},
    "requests": {"system"},
    "torch": {"standalone", "recorder"},
}
LAYER_OF = {name: number for number, layer in enumerate(LAYERS) for name in layer}
TREES = {path.relative_to(PACKAGE): ast.parse(path.read_text("utf-8")) for path in PACKAGE.rglob("*.py")}


def imports(tree):
    """Those inside functions count too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("part", sorted({path.parts[0] for path in TREES}))
def test_imports(part):
    name = part.partition(".")[0]
    for path in (path for path in TREES if path.parts[0] == part):
        for top, *rest in imports(TREES[path]):
            assert name in HOMES.get(top, {name}), f"{path} imports {top}"
            if top == "buildkit" and rest[0] != name:
                assert LAYER_OF[rest[0]] < LAYER_OF[name], f"{path} imports {rest[0]}"


def test_no_class_name_is_used_twice():
    classes = (node for tree in TREES.values() for node in ast.walk(tree) if isinstance(node, ast.ClassDef))
    assert [name for name, count in Counter(node.name for node in classes).items() if count > 1] == []
