"""Only what was marked when it was made is deleted, and never through a link."""

import shutil

import pytest

from buildkit.errors import BadInput
from buildkit.system import marks
from buildkit.system.files import write_text


def put(*files):
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("x")
    return sorted(files)


def test_a_sweep_takes_what_is_marked_and_lists_the_rest(tmp_path):
    root, outside = marks.share(tmp_path / "work"), put(tmp_path / "mine/thesis")
    put(marks.own(root / "src") / "deep/a.c", marks.mark(marks.share(root / "logs") / "a.log"))
    (root / "src/out").symlink_to(tmp_path / "mine")
    write_text(root / "state.json", "{}")
    put(root / ".state.json.0123456789abcdef.partial")
    mine = put(root / "logs/mine.log", root / "report.html", root / ".mine.partial")
    write_text(root / "report.html", "It was there before.")
    put(root / "tools/bisect.sh")
    shutil.copytree(root / "src", root / "src.bak", symlinks=True)
    (root / "venv").symlink_to(marks.own(tmp_path / "venv"))
    others = [root / name for name in ("tools", "src.bak", "venv")]
    assert sorted(marks.sweep(root)) == sorted([*mine, *others])
    assert all(path.exists() for path in [*mine, *others, *outside, tmp_path / "venv" / marks.MARK])
    assert not any((root / name).exists() for name in ("src", "logs/a.log", "state.json"))

    assert put(root / "state.json")[0] in marks.sweep(root)


def test_a_folder_that_a_sweep_empties_goes(tmp_path):
    marks.own(marks.share(marks.share(tmp_path / "work") / "extras") / "src")
    assert marks.sweep(tmp_path / "work") == [] == list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["mine", "mine/a", "link", "link/a", "ours/out/a", "ours/../mine/a"])
def test_what_is_not_ours_is_refused(tmp_path, name):
    [file], ours = put(tmp_path / "mine/a"), marks.own(tmp_path / "ours")
    (ours / "out").symlink_to(tmp_path / "mine")
    (tmp_path / "link").symlink_to(put(ours / "a")[0].parent)
    for action in (marks.remove, lambda path: marks.own(path, fresh=True)):
        with pytest.raises(BadInput, match="leaves it alone"):
            action(tmp_path / name)
    marks.remove(ours / "out")
    assert file.exists() and (ours / "a").exists() and not (ours / "out").exists()
    assert [path.name for path in marks.own(ours, fresh=True).iterdir()] == [marks.MARK]
