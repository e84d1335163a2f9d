"""Patches: chosen by their headers, applied all or nothing, and once."""

import shutil
import subprocess

import pytest
from mini import commit, git

from buildkit.errors import BadInput, SourceFailed
from buildkit.recipe import load_recipe
from buildkit.source.listing import differences, scan
from buildkit.source.patches import apply_patch, select_patches
from buildkit.system.files import DATA


def change(name, old, new):
    return f"--- a/{name}\n+++ b/{name}\n@@ -1 +1 @@\n-{old}\n+{new}\n"


@pytest.fixture
def tree(tmp_path):
    source = tmp_path / "src"
    (source / "sub").mkdir(parents=True)
    for folder in (tmp_path, source, source / "sub"):
        subprocess.run(["git", "init", "-q", folder], check=True)
    (source / "top").write_text("one\n")
    (source / "sub/inner").write_text("one\n")
    return source


def choose(tree, *texts):
    for number, text in enumerate(texts):
        (tree.parent / f"{number}.patch").write_text(text)
    names = ", ".join(f"{tree.parent}/{number}.patch" for number in range(len(texts)))
    return select_patches(load_recipe("debian-cuda12", [f"patches=[{names}]"]))


def apply(tree, *texts):
    for patch in choose(tree, *texts):
        apply_patch(patch, tree, tree.parent)
    return [(tree / name).read_text().strip() for name in ("top", "sub/inner")]


def test_patches_stack_and_reach_submodules(tree):
    create = "--- /dev/null\n+++ b/.new\n@@ -0,0 +1 @@\n+made\n"
    patches = (
        change("top", "one", "two") + create,
        change("top", "two", "three"),
        change("sub/inner", "one", "two"),
    )
    assert apply(tree, *patches) == ["three", "two"]
    assert (tree / ".new").read_text() == "made\n"


def test_a_failure_names_patch_and_hunk_and_changes_nothing(tree):
    with pytest.raises(SourceFailed, match=r"0\.patch does not apply: the hunk at line 1 of sub/inner"):
        apply(tree, change("top", "one", "two") + change("sub/inner", "other", "two"))
    assert (tree / "top").read_text() == "one\n"


def test_a_patch_that_the_source_already_has_is_no_failure(tree):
    assert apply(tree, change("top", "zero", "one")) == ["one", "one"]


@pytest.mark.parametrize(
    ("header", "chosen"),
    [
        *[
            ("Torch: >=2.6,<2.7", 1),
            ("Torch: <2.6", 0),
            ("Platform: linux x86_64", 1),
            ("Platform: windows", 0),
        ],
        *[("Platform: Linux", 1), ("platforms : linux, AMD64", 1), ("Platform: arm64", 0)],
        *[("Platform: aarch64 x86-64", 1), ("Platform: windows,\n  linux", 1)],
    ],
)
def test_headers_select(tree, header, chosen):
    assert len(choose(tree, f"Reason: why\n{header}\n\n" + change("top", "one", "two"))) == chosen


@pytest.mark.parametrize(
    ("options", "save"),
    [
        ([], bytes),
        (["--no-prefix"], bytes),
        ([], lambda patch: b"\xef\xbb\xbf" + patch.replace(b"\n", b"\r\n").rstrip()),
    ],
    ids=["plain", "no-prefix", "from-an-editor"],
)
def test_all_that_git_can_write_in_a_patch_arrives(tree, tmp_path, options, save):
    (tree / "moves").write_text("the same\n")
    (tree / "goes").touch()
    edited = tmp_path / "edited"
    shutil.copytree(tree, edited, ignore=shutil.ignore_patterns(".git"))
    commit(edited)
    script = (
        "touch sub/__init__.py; printf 'a\\0\\377' > sub/blob; echo é > 'sub/café au lait'; chmod +x top;"
        "mv moves sub/moved; rm goes; ln -s ../top sub/link; echo more >> top"
    )
    subprocess.run(script, shell=True, cwd=edited, check=True)
    commit(edited)
    git(edited, "diff", "--binary", f"--output={tmp_path}/all.patch", *options, "HEAD~")
    (tmp_path / "all.patch").write_bytes(save((tmp_path / "all.patch").read_bytes()))
    [patch] = select_patches(load_recipe("debian-cuda12", [f"patches=[{tmp_path}/all.patch]"]))
    assert [apply_patch(patch, tree, tmp_path), apply_patch(patch, tree, tmp_path)] == [True, False]
    assert not [name for name in differences(scan(tree, {}), scan(edited, {})) if ".git" not in name]


@pytest.mark.parametrize(
    "text",
    [
        "no patch",
        change("../outside", "a", "b"),
        *(f"{header}\n\n{change('top', 'one', 'two')}" for header in ("Torch: two", "Platform: jetson")),
        change("top", "one", "two") + "Binary files a/blob and b/blob differ\n",
        change("sub", "Subproject commit 1a", "Subproject commit 2b"),
    ],
)
def test_bad_patches(tree, text):
    with pytest.raises(BadInput):
        apply(tree, text)


def test_a_huge_patch_is_refused_unread(tree):
    with (tree / "huge.patch").open("wb") as file:
        file.truncate(1 << 32)
    with pytest.raises(BadInput, match="over 16 MiB"):
        select_patches(load_recipe("debian-cuda12", [f"patches=[{tree}/huge.patch]"]))


def test_each_shipped_patch_gives_its_reason_and_versions():
    for path in DATA.glob("patches/*.patch"):
        header = path.read_text().partition("\n\n")[0]
        assert header.startswith("Reason: ") and "\nTorch: " in header
