"""The compiled tree follows its inputs, and only files that differ look new to ninja."""

import os
import shutil
import subprocess
import time

import pytest
from mini import git

from buildkit.engine import clock
from buildkit.errors import NotReady
from buildkit.source import listing
from buildkit.source.listing import Pristine, scan
from buildkit.source.local import list_checkout
from buildkit.source.tree import SourceRewritten, Tree
from buildkit.system.marks import MARK
from buildkit.workdir.results import Origin


class Bench:
    """A checkout, and a work folder in which it has been built."""

    def __init__(self, root):
        self.checkout, self.home, self.src = root / "checkout", root / "work", root / "work/src"
        self.known = {}
        for name in ("a.c", "b.c", "one/h.h", "two/h.h"):
            self.write(self.checkout / name, name)
        (self.checkout / "include").symlink_to("one")
        self.run()
        with Tree(self.home).building():
            self.write(self.src / "generated/g.h", "product")
            self.write(self.src / "build/.ninja_log", "# v5\n1\t2\t3\ta.o\t0\n1\t2\t3\tstamp\t0\n")

    def write(self, path, text):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def source(self):
        self.known = list_checkout(self.checkout, self.known, self.home / "cache", self.checkout / "out")
        return Pristine(self.checkout, self.known, Origin("path:"))

    def dates(self):
        return {
            name: entry.modified for name, entry in scan(self.src, {}, ["build", MARK]).items() if entry.size
        }

    def run(self, script="true", before=None):
        """Returns the files that look new."""
        before, tree = before or self.dates(), Tree(self.home)
        time.sleep(0.02)
        self.by_hand = tree.restore(self.source())
        with tree.changing():
            subprocess.run(script, shell=True, cwd=self.src, check=True)
        tree.settle()
        assert Tree(self.home).damage() is None
        return sorted(name for name, date in self.dates().items() if date > before.get(name, 0))

    def text(self, name):
        return (self.src / name).read_text()


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.setattr(listing, "YOUNG_NS", 15_000_000)
    return Bench(tmp_path)


def test_each_change_starts_from_the_source(bench):
    assert bench.run("echo 99 >> a.c; mkdir made; echo x > made/new; rm b.c") == ["a.c", "made/new"]
    assert bench.run("echo 99 >> a.c") == ["b.c"]
    assert bench.text("a.c") == "a.c99\n" and not (bench.src / "made").exists()
    assert bench.run("echo 77 >> a.c; touch -d 2001-01-01 a.c") == ["a.c"]
    assert bench.run("ln -sfn two include") == ["a.c", "two/h.h"]
    assert bench.run() == ["one/h.h"]
    assert (bench.text("a.c"), bench.text("generated/g.h")) == ("a.c", "product")


def test_a_change_that_fails_costs_nothing_and_a_mend_by_hand_is_kept(bench):
    before = bench.dates()
    with pytest.raises(subprocess.CalledProcessError):
        bench.run("echo half >> a.c; touch litter; false")
    time.sleep(0.02)
    bench.write(bench.src / "b.c", "mended")
    assert Tree(bench.home).damage()
    assert bench.run(before=before) == bench.by_hand == ["b.c"]
    assert (bench.home / "set-aside/b.c").read_text() == "mended"
    assert bench.text("a.c") == "a.c" and not (bench.src / "litter").exists()


@pytest.mark.parametrize(
    ("script", "new", "generators_rerun"),
    [
        ("rm a.c", ["a.c"], False),
        ("cp -p a.c ../old; printf A.C > a.c; touch -r ../old a.c", ["a.c"], False),
        ("rm -r one; ln -s two one", ["one/h.h"], False),
        ("rm a.c; mkdir a.c; touch a.c/x stray.py", ["a.c"], False),
        ("chmod +x b.c", ["b.c"], False),
        ("echo edited > generated/g.h", [], True),
        ("rm ../tree.json; echo x > stray.py", [], True),
        ("""echo '{"phase": "settled", "listings": [{"a.c": null}, {}]}' > ../tree.json""", [], True),
    ],
)
def test_damage_is_seen_and_repaired(bench, script, new, generators_rerun):
    before = bench.dates()
    time.sleep(0.02)
    assert Tree(bench.home).damage() is None
    subprocess.run(script, shell=True, cwd=bench.src, check=True)
    assert Tree(bench.home).damage()
    assert bench.run(before=before) == new
    assert not listing.differences(scan(bench.src, {}, ["build", "generated", MARK]), bench.known)
    assert ("stamp" not in bench.text("build/.ninja_log")) == generators_rerun
    assert "a.o" in bench.text("build/.ninja_log")
    assert (bench.src / "generated/g.h").exists() != generators_rerun


def test_what_a_build_writes_over_the_source_is_named_and_undone_if_it_was_cut_short(bench):
    tree = Tree(bench.home)
    with pytest.raises(SourceRewritten), tree.building():
        bench.write(bench.src / "a.c", "rewritten")
    assert bench.run() == bench.by_hand == ["a.c"]
    tree = Tree(bench.home)
    with tree.building():  # The same again, so it is the build's own doing.
        bench.write(bench.src / "a.c", "rewritten")
    assert tree.damage() is None
    with pytest.raises(KeyboardInterrupt), tree.building():
        bench.write(bench.src / "b.c", "half")
        bench.write(bench.src / "generated/more.h", "product")
        raise KeyboardInterrupt
    assert "b.c was changed" in Tree(bench.home).damage()
    assert bench.run() == ["a.c", "b.c"]
    assert bench.text("generated/more.h") == "product"


def test_a_checkout_is_taken_as_it_is(bench, tmp_path, capfd):
    checkout = bench.checkout
    bench.write(tmp_path / "outside/x.h", "1")
    (checkout / "far").symlink_to(tmp_path / "outside")
    (checkout / "near.h").symlink_to("../outside/x.h")
    git(checkout, "init")
    git(checkout, "config", "core.fsyncObjectFiles", "true")  # git warns of this at each call.
    bench.write(checkout / "out/torch.whl", "ours")
    assert bench.run() == ["far/x.h", "near.h"]

    old = (checkout / "a.c").stat().st_mtime_ns
    bench.write(checkout / "a.c", "A.C")
    os.utime(checkout / "a.c", ns=(old, old))
    bench.write(tmp_path / "outside/x.h", "2")
    (checkout / "b.c").chmod(0o555)
    shutil.rmtree(checkout / "two")
    bench.write(checkout / "two", "now a file")
    assert bench.run() == ["a.c", "b.c", "far/x.h", "near.h", "two"]
    assert (bench.text("a.c"), bench.text("near.h")) == ("A.C", "2")
    assert os.access(bench.src / "b.c", os.X_OK)

    with (checkout / "build.log").open("w") as log:
        os.dup2(log.fileno(), 1)  # The fixture puts the stream back.
        (checkout / "empty.py").touch()
        shutil.copystat(checkout / "build.log", checkout / "empty.py")
        assert {"build.log", "empty.py"} & {*bench.source().files} == {"empty.py"}


def test_a_clock_from_before_the_system_is_refused_and_changes_nothing(bench, monkeypatch):
    before = bench.dates()
    monkeypatch.setattr(time, "time_ns", lambda: -1)
    with pytest.raises(NotReady, match="sudo date"):
        clock.bring_back_future_dates(bench.home)
    assert bench.dates() == before
