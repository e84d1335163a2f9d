"""Recipes as people write them."""

import copy
import json
import re

import jsonschema
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from buildkit.errors import BadInput
from buildkit.recipe import load_recipe, recipe_names
from buildkit.recipe.layers import merge
from buildkit.recipe.model import ArchiveSource, LocalSource, NativeImage
from buildkit.system.files import DATA

HEAD = "format: 1\nextends: debian-cuda12\n"
MINE = HEAD + "description: café\npython: python{{ vars.py }}\nvars:\n  py: 3.10\nenv:\n  USE_FOO: ON\n"


@pytest.mark.parametrize("path", sorted(DATA.glob("recipes/*.yaml")), ids=lambda path: path.stem)
def test_an_editor_accepts_each_shipped_recipe(path):
    schema = json.loads((DATA / "recipes/schema.json").read_text())
    jsonschema.Draft7Validator.check_schema(schema)
    assert not list(jsonschema.Draft7Validator(schema).iter_errors(yaml.safe_load(path.read_text())))


@pytest.mark.parametrize("path", sorted(DATA.glob("recipes/*.yaml")), ids=lambda path: path.stem)
def test_no_shipped_recipe_drops_functorch_which_torch_compile_imports(path):
    assert "BUILD_FUNCTORCH" not in path.read_text()


@pytest.mark.parametrize(
    ("recipe", "valid"),
    [
        ({"platform": {"os": "macos"}}, False),
        ({"platform": {"os": "{{ vars.os }}"}, "cupti": {"ship": None}}, True),
        ({"extras+": ["torchtext"]}, False),
        ({"projects": {"torchaudio": {"source": {"kind": "svn"}}}}, False),
        ({"projects": {"torchaudio": {"source": {"branch": "main"}, "patches+": ["a"]}}}, True),
        ({"matrix": {"cuda.architectures": [7.2, [7.2, 8.7]]}, "extras": "torchvision"}, True),
        ({"matrix": {"torch": "2.1.2"}}, False),
        ({"wheel": {"portible": True}}, False),
    ],
)
def test_an_editor_knows_the_choices(recipe, valid):
    schema = json.loads((DATA / "recipes/schema.json").read_text())
    assert jsonschema.Draft7Validator(schema).is_valid({"format": 1, **recipe}) == valid
    assert schema["properties"]["cupti"]["properties"]["ship"]["default"] == "bundle"


@pytest.mark.parametrize("name", recipe_names())
def test_a_resolved_recipe_is_a_recipe(load, name):
    recipe = load_recipe(name)
    assert load(yaml.safe_dump(dict(recipe.resolved))).resolved == recipe.resolved


@pytest.mark.parametrize(
    "saved",
    [
        MINE.encode(),
        MINE.encode("utf-8-sig"),
        MINE.replace("\n", "\r\n").encode(),
        MINE.replace("\n", "\r\n").encode("utf-16"),
        ("\ufeff" + MINE).encode("utf-16-be"),
    ],
)
def test_values_mean_what_was_typed_however_the_file_was_saved(load, saved):
    recipe = load(saved)
    assert (recipe.description, recipe.python, recipe.env["USE_FOO"]) == ("café", "python3.10", "ON")
    assert recipe.env["BLAS"] == "Generic"


@pytest.mark.parametrize(
    "written", ["[7.2, 8.7]", '"7.2;8.7"', "7.2 8.7", "7.2, 8.7", "\n    - 7.2\n    - '8.7'"]
)
def test_architectures_as_a_list_or_as_text(load, written):
    assert load(f"{HEAD}cuda:\n  architectures: {written}\n").cuda.architectures == ("7.2", "8.7")


def test_set_changes_appends_and_removes_before_rendering(load):
    changes = [
        "vars.py=3.9",
        "env.BLAS=",
        "env.A=[x]=y",
        "container.packages+=gdb",
        "build.compile=[make, a b]",
    ]
    recipe = load(MINE, *changes)
    assert (recipe.python, recipe.env["A"], recipe.build.compile) == ("python3.9", "[x]=y", ("make", "a b"))
    assert "BLAS" not in recipe.env
    assert {"gdb", "cmake"} <= set(recipe.container.packages)


@pytest.mark.parametrize(
    ("text", "changes"),
    [
        ("env:\n  # USE_FOO: 1\n", []),
        ("env:\n  BLAS:\npatches:\n  # - a.patch\nsource:\ncontainer:\ntoolchain:\n  limits:\n", []),
        ("env: {}\n", []),
        ("", ["env.kind=x", "cmake.kind=x", "vars.kind=x", "vars.source.kind=x"]),
    ],
)
def test_what_is_inherited_stays(load, text, changes):
    parent, recipe = load(HEAD), load(HEAD + text, *changes)
    assert parent.env["BLAS"] == "Generic"
    assert parent.env.items() <= recipe.env.items() and parent.cmake.items() <= recipe.cmake.items()
    for part in ("patches", "source", "container", "toolchain"):
        assert getattr(recipe, part) == getattr(parent, part)


@pytest.mark.parametrize("null", ["null", "~"])
def test_a_written_null_removes(load, null):
    recipe = load(HEAD + f"env: {null}\npatches: {null}\ncontainer: {null}\n")
    assert (recipe.env, recipe.patches, recipe.container) == ({}, (), None)


def test_compilers_may_be_named_in_env(load):
    env = load(HEAD + "env: {CC: clang}\n", "env.CXX=clang++").env
    assert (env["CC"], env["CXX"]) == ("clang", "clang++")


HOME_PATHS = ["patches+={}/a", "container.dockerfile={}/a", "build.sccache={}/a", "source.path={}/a"]


@pytest.mark.parametrize("change", HOME_PATHS)
def test_a_path_may_start_at_home(load, change, tmp_path, monkeypatch):
    (tmp_path / "a").touch()
    monkeypatch.setenv("HOME", str(tmp_path))
    recipe = load(HEAD + "source: {kind: local, path: .}\n", change.format("~"))
    paths = [recipe.patches[-1], recipe.container.dockerfile, recipe.build.sccache, recipe.source.path]
    assert paths[HOME_PATHS.index(change)] == tmp_path / "a"


@pytest.mark.parametrize("home", ["~", "~no-such-user"])
@pytest.mark.parametrize("change", HOME_PATHS)
def test_a_home_that_is_not_known(load, change, home, monkeypatch):
    monkeypatch.delenv("HOME")
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)  # As in a container that runs under a bare user id.
    with pytest.raises(BadInput, match=f"starts with {home}, and this machine knows no such home"):
        load(HEAD + "source: {kind: local, path: .}\n", change.format(home))
    with pytest.raises(BadInput, match="no recipe or file"):
        load(f"format: 1\nextends: {home}/a.yaml\n")


def test_a_file_name_may_start_with_a_tilde(load, tmp_path):
    (tmp_path / "~old.patch").touch()
    assert load(HEAD + "patches: [~old.patch]\n").patches == (tmp_path / "~old.patch",)


def test_keys_for_portable_wheels_and_native_compilers(load):
    recipe = load(
        HEAD + "wheel: {portable: yes}\ncuda: {cudnn: [nvidia-cudnn-cu11==9.1.*]}\n"
        "build: {constraints: [numpy<2]}\n"
        "container:\n  clean_base: docker.io/library/ubuntu:24.04\n  clean_packages: [python3]\n"
        "  native:\n    debian_suite: bullseye\n    packages: [gcc]\n    unpack: [cuda-nvcc]\n"
        "    apt_sources: ['deb [arch=amd64] https://example.org/ /']\n    apt_keys: [https://example.org/k]\n",
        "container.clean_packages+=python3-venv",
    )
    assert (recipe.wheel.portable, recipe.wheel.cuda) == (True, "pip")
    assert (recipe.cuda.cudnn, recipe.build.constraints) == (("nvidia-cudnn-cu11==9.1.*",), ("numpy<2",))
    assert recipe.container.native_compilers
    assert recipe.container.clean_packages == ("python3", "python3-venv")
    assert recipe.container.native == NativeImage(
        debian_suite="bullseye",
        packages=("gcc",),
        unpack=("cuda-nvcc",),
        apt_sources=("deb [arch=amd64] https://example.org/ /",),
        apt_keys=("https://example.org/k",),
    )
    assert load(HEAD, "platform.machine=aarch64").wheel.cuda == "system"


def test_another_kind_of_source_inherits_nothing(load):
    text = HEAD + "source: {kind: archive, url: 'https://example.org/a.tgz'}\n"
    with pytest.raises(BadInput, match=r"source\.sha256 is not set"):
        load(text)
    assert load(text, "source.sha256=" + "A" * 64).source == ArchiveSource(
        "https://example.org/a.tgz", "a" * 64
    )


def test_paths_are_relative_to_the_file_that_names_them(load, tmp_path):
    (tmp_path / "team").mkdir()
    (tmp_path / "team/fix.patch").touch()
    (tmp_path / "team/base.yaml").write_text(
        HEAD + "patches+: [fix.patch]\nsource: {kind: local, path: src}\n"
    )
    recipe = load("format: 1\nextends: team/base.yaml\n")
    assert recipe.patches[0] == DATA / "patches/debian-origin-rpath.patch"
    assert recipe.patches[-1] == tmp_path / "team/fix.patch"
    assert recipe.source == LocalSource(tmp_path / "team/src")


def test_a_checkouts_path_is_no_template(tmp_path):
    assert load_recipe("debian-cuda12", source=tmp_path / "{{ x }}").source == LocalSource(
        tmp_path / "{{ x }}"
    )


BOMB = "vars:\n  a0: &a0 [x, x, x, x]\n" + "".join(
    f"  a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is not a recipe"),
        ("extends: debian-cuda12\n", "Add the line `format: 1`"),
        ("format: 2\nfuture: 1\n", "Upgrade"),
        ("format: 1\nextends: mine.yaml\n", "circle"),
        ("format: 1\nextends: debian-cuda\n", "Did you mean 'debian-cuda12'"),
        (
            HEAD + "cuda:\n  architecture: 8.6\n",
            r"mine.yaml:4: cuda.architecture .*Did you mean 'architectures'",
        ),
        (HEAD + "torch: 2.6.0\ntorch: 2.5.0\n", r"mine.yaml:4: torch is also set at .*mine.yaml:3"),
        (HEAD + "env:\n\tA: 1\n", r"mine.yaml:4: .*not tabs"),
        (HEAD + "torch:\xa02.6.0\npython: x\n", "no-break spaces"),
        (HEAD + "torch: {{ x }}\n", "needs quotes"),
        (HEAD + "torch: 2.6\n", r"mine.yaml:3: torch is '2.6'"),
        (HEAD + "cuda: {architectures: [sm_86]}\n", "like 7.2"),
        (HEAD + "cuda: {architectures: [8, 6]}\n", "like 7.2"),
        (HEAD + "cuda: {architectures: ;}\n", "is empty"),
        (HEAD + "build: {compile: make all}\n", "must be a list"),
        (HEAD + "build: {optimize: maybe}\n", "true or false"),
        (HEAD + "build: {requirements: ['--index-url=x']}\n", "write it like"),
        (HEAD + "build: {memory_per_job_gb: 0}\n", "above 0"),
        (HEAD + "container: {packages: ['a$(b)']}\n", "an apt package"),
        (HEAD + "patches: [none.patch]\n", "none.patch"),
        (HEAD + "cupti: {ship: dependency}\n", r"cupti.requirement is not set"),
        (HEAD + "platform: {os: windows}\nwheel: {portable: true}\n", "for Linux only"),
        (HEAD + "wheel: {cuda: conda}\n", "one of pip, system"),
        (HEAD + "container: {native: {packages: [gcc]}}\n", "container.native.base is not set"),
        (HEAD + 'container: {native: {base: a, apt_sources: ["deb a\\nb"]}}\n', "one line"),
        (HEAD + "container: {native: {base: a, apt_keys: ['http://a/k']}}\n", "an https URL"),
        (HEAD + "cuda.version: 12.4\n", "each part on a line of its own"),
        (HEAD + "torch+: [1]\n", "no list"),
        (HEAD + "build: {prepare: [make]}\n", "list of commands"),
        (HEAD + 'build: {compile: ["a\\0"]}\n', "must be text"),
        (HEAD + 'description: "\\ud800"\n', "must be text"),
        (HEAD + 'description: "\\U99999999"\n', "no character"),
        pytest.param(HEAD + f"patches: [{'a' * 5000}]\n", "Check the path", id="long name"),
        pytest.param(HEAD + f"local_version: {'1' * 5000}\n", "under 200", id="long version"),
        (HEAD + "env: {USE_CUDA: 0}\n", "could not trace"),
        (HEAD + "env: {USE_KINETO: off}\n", "could not trace"),
        (HEAD + "env: {USE_CUPTI_SO: false}\n", "could not trace"),
        (HEAD + "cmake: {LIBKINETO_NOCUPTI: ON}\n", "could not trace"),
        (HEAD + "env: {MAX_JOBS: 4}\n", "--jobs"),
        (HEAD + "env: {'A) B': 4}\n", "letters, digits"),
        (HEAD + "env: {A: '{{ nothing }}'}\n", "'nothing' is undefined"),
        (HEAD + "env: {A: '{{ env.B }}', B: '{{ env.A }}'}\n", "depends on itself"),
        (HEAD + "env: {A: '{{ torch.__class__.__mro__ }}'}\n", "cannot be rendered"),
        (HEAD + BOMB, "fewer aliases"),
        (HEAD + "vars: &me {me: *me}\n", "fewer aliases"),
        pytest.param(HEAD + "vars: " + "[" * 100_000, "levels", id="deep"),
        pytest.param(HEAD + "vars:\n  a: " + "\n    " + "- " * 100_000, "levels", id="deep in blocks"),
        pytest.param(HEAD + "vars: [" + "a," * 300_000 + "]", "20000 values", id="wide"),
        pytest.param(
            HEAD + f"vars: {{a: &a {'x' * 100_000}, b: [{'*a,' * 1000}]}}", "fewer aliases", id="long aliases"
        ),
        pytest.param(HEAD + "#" * (1 << 20), "over 1 MiB", id="large"),
        (MINE.encode("latin-1"), "mine.yaml:3: this is not UTF-8"),
        (MINE.encode("utf-16-le"), "UTF-8"),
    ],
)
def test_a_bad_recipe_is_told_where_and_why(load, text, message):
    with pytest.raises(BadInput, match=message):
        load(text)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("torch", "KEY=VALUE"),
        ("cuda.arch=8.6", "Did you mean"),
        ("torch.x=1", "single value"),
        ("cuda=1", "mapping"),
    ],
)
def test_a_bad_setting(load, change, message):
    with pytest.raises(BadInput, match=message):
        load(HEAD, change)


KEYS = st.sampled_from("abc")
LEAVES = st.none() | st.text("xy") | st.lists(st.text("xy"), max_size=2)
LAYERS = st.dictionaries(KEYS, st.recursive(LEAVES, lambda inner: st.dictionaries(KEYS, inner), max_leaves=6))


@settings(derandomize=True, deadline=None, database=None)
@given(LAYERS, LAYERS)
def test_merge_lets_the_later_layer_win_and_keeps_the_rest(first, over):
    def check(base, over, merged):
        for key in {*base, *over, *merged}:
            if key not in over:
                assert merged[key] == base[key]
            elif isinstance(over[key], dict):
                check(base[key] if isinstance(base.get(key), dict) else {}, over[key], merged[key])
            else:
                assert merged.get(key) == over[key] and (key in merged) == (over[key] is not None)

    base = merge({}, first)
    before = copy.deepcopy((base, over))
    merged = merge(base, over)
    check(base, over, merged)
    assert (base, over) == before
    assert merge(merged, over) == merged


@pytest.mark.parametrize(
    "example", re.findall(r"```yaml\n(.*?)```", (DATA / "docs/recipes.md").read_text(), re.DOTALL)
)
def test_each_example_in_the_manual_is_a_recipe(load, example):
    whole = example if "format: 1" in example else "format: 1\nextends: jetson-agx\n" + example
    recipe = load(whole)
    assert {**recipe.resolved, "description": ""} != {**load_recipe("jetson-agx").resolved, "description": ""}
    assert yaml.safe_load(example).keys() - {"extends"} <= recipe.resolved.keys()
