"""`clean` removes what bears the tool's mark, and leaves and lists the rest."""

import json
import os
from hashlib import sha256

import pytest
from mini import make_program

from buildkit.cli.clean import clean
from buildkit.errors import BadInput
from buildkit.machine import store
from buildkit.machine.engine import Engine
from buildkit.machine.folders import Cache, Folders, open_cache
from buildkit.source.listing import Pristine, scan
from buildkit.source.local import check_checkout
from buildkit.source.tree import Tree
from buildkit.system import marks
from buildkit.system.files import write_text
from buildkit.workdir.adopt import adopt_work_folder
from buildkit.workdir.results import Origin
from buildkit.workdir.workspace import Workspace

ID = "0123456789abcdef"


@pytest.fixture
def run(capsys, monkeypatch):
    """Run the command, which never sees this machine's container engine. Returns its items by name."""
    monkeypatch.setenv("TORCH_BUILDKIT_ENGINE", "no-engine")
    monkeypatch.setattr("buildkit.cli.output._handle_signals", lambda: None)

    def call(code=0, **flags):
        try:
            clean(json=True, **flags)
        except SystemExit as ended:
            assert ended.code == code
        else:
            assert code == 0
        return {os.path.basename(row["name"]): row for row in json.loads(capsys.readouterr().out)["items"]}

    return call


def put(root, *names, text="x"):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return set(names)


def files(root):
    found = (os.path.join(folder, name) for folder, _, names in os.walk(root) for name in names)
    return {os.path.relpath(path, root) for path in found if not path.endswith(marks.MARK)}


def test_clean_cache_user_files(run, tmp_path):
    root = Cache().root
    mine = put(
        root, "downloads/a.pdf", "images/cat.png", "traces/run/probe.py", "ccache/0/a", f"downloads/{ID * 4}"
    )
    assert not any(row["removed"] for row in run(cache=True, yes=True).values()) and files(root) == mine

    cache = open_cache()
    write_text(cache.images / f"{ID}.tar", "ours")
    put(marks.own(cache.traces / "ours"), "trace.json")
    mine |= put(root, "wheels/by_hand-1.0-py3-none-any.whl")
    cache.native.symlink_to(marks.own(tmp_path / "elsewhere"))
    items = run(code=3, cache=True, yes=True)
    assert files(root) == mine and (tmp_path / "elsewhere").exists()
    assert "cat.png" in items["images"]["note"] and "link" in items["native"]["note"]


def test_clean_work_user_files(run, tmp_path):
    root = tmp_path / "work"
    root.mkdir()
    adopt_work_folder(root)
    write_text(root / "buildkit-state.json", "{}")
    write_text(marks.share(root / "logs") / "check.log", "ours")
    put(marks.own(root / "venv"), "bin/python")
    mine = put(
        root, "tools/bisect.sh", "logs/fetch.log", "report.html", "set-aside/1/a.c", "extras/vision/.git/HEAD"
    )
    (root / "src").symlink_to(root / "tools")
    before = files(root)
    run(code=2, yes=True)
    run(code=2, workdir=str(root / "tools"), yes=True)
    assert run(workdir=str(root))["work"]["bytes"] and files(root) == before
    assert "logs/fetch.log, report.html" in run(workdir=str(root), yes=True)["work"]["note"]
    assert files(root) == mine and (root / "src").is_symlink()


def test_edits_in_the_source_outlive_their_work_folder(run, tmp_path):
    put(tmp_path / "checkout", "a.c", "b.c")
    with Workspace(tmp_path / "work").open():
        tree = Tree(tmp_path / "work")
        tree.restore(Pristine(tmp_path / "checkout", scan(tmp_path / "checkout", {}), Origin("path:")))
        tree.settle()
    put(tree.folder, "a.c", "notes/new.txt", text="mine")
    assert "set-aside" in run(workdir=str(tree.home), yes=True)["work"]["note"]
    assert files(tree.home) == {"set-aside/a.c", "set-aside/notes/new.txt"}


def test_clean_extra_checkout(tmp_path):
    for checkout in (tmp_path / "work/extras/vision", open_cache().ccache / "vision"):
        with pytest.raises(BadInput, match=r"inside the work folder|`clean` removes"):
            check_checkout(checkout, Folders(tmp_path / "work"), pytorch=False)


@pytest.mark.parametrize("opened", [False, True], ids=["as it was left", "after a build has marked it"])
def test_of_an_earlier_release_only_what_is_evident_goes(run, opened):
    cache = Cache()
    work = cache.work / "old"
    stages = {"fetch": {"unfinished": None}, "compile": {"unfinished": None}}
    put(work, "buildkit-state.json", text=json.dumps({"format": 1, "stages": stages}))
    put(work, "src/a.c", "tree.json", "tmp/a", "venv/.buildkit-whole", "logs/compile.2.log", "handover.cmake")
    put(work, "extras/torchvision/tree.json", "extras/torchvision/src/a.c", "originals/files/a.c")
    put(work, "launchers/cc", text="#!/bin/sh\nexec ccache")
    put(cache.root, f"downloads/{sha256(b'x').hexdigest()}", f"downloads/git-{ID}/.git/HEAD", "ccache/0/a")
    put(cache.root, f"images/{ID}.tar", f"native/{ID}/lib/a", "traces/torch-01234567/probe.py")
    mine = put(cache.root, "wheels/a-1-py3-none-any.whl", "downloads/a.pdf", "sccache/notes.txt")
    names = ("tools/pyvenv.cfg", "smoke/a", "logs/mine.log", "extras/torchaudio/src/a.c", "set-aside/a.c")
    mine |= put(cache.root, *(f"work/old/{name}" for name in names))
    if opened:
        adopt_work_folder(work)
        assert marks.own(work / "src") and (work / "src/a.c").exists()
    run(workdir=str(work), cache=True, yes=True)
    assert files(cache.root) == mine


def test_clean_images_users_image(tmp_path):
    ours = [f"localhost/torch-buildkit:{ID}", "localhost/torch-buildkit-base:bookworm-trixie-x86_64"]
    tags = {
        "a": None,
        "b": [ours[0], "localhost/mine:1"],
        "c": [ours[1]],
        "d": ["localhost/torch-buildkit:mine"],
    }
    for name, named in tags.items():
        put(tmp_path, name, text=json.dumps([{"Id": name, "RepoTags": named, "Created": "", "Size": 1}]))
    script = make_program(tmp_path / "podman", f'[ "$1" = images ] && echo a b c d || cat "{tmp_path}/$3"')
    assert list(store.images(Engine("podman", (str(script),)))) == ours
