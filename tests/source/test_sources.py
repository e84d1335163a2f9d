"""Git, archives, Debian source packages and the user's own checkout."""

import io
import os
import shutil
import stat
import tarfile
import zipfile
from hashlib import sha256

import pytest
from fake_server import serve, serve_git
from mini import Project, ask_wheel, commit, git, make_program, read_record, reasons

from buildkit.errors import NotReady, SourceFailed
from buildkit.machine.network import OFFLINE, ONLINE
from buildkit.recipe import load_recipe
from buildkit.recipe.model import GitSource
from buildkit.source import archive
from buildkit.source import git as git_source
from buildkit.source.listing import Pristine
from buildkit.source.local import list_checkout
from buildkit.source.tree import Tree
from buildkit.workdir.results import Origin
from buildkit.workdir.workspace import Workspace


@pytest.fixture(autouse=True)
def git_config(tmp_path, monkeypatch):
    config = tmp_path / "gitconfig"
    config.write_text("[protocol]\nallow = always\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(config))
    monkeypatch.setattr(git_source, "PAUSES", (0, 0))
    return config


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path, forked=True)


@pytest.fixture
def upstream(tmp_path):
    """A repository with a submodule inside a submodule. Each has moved on since it was pinned."""
    for name, inner in (("fmt", None), ("kineto", "fmt"), ("pytorch", "kineto")):
        commit(tmp_path / name, state="first")
        if inner:
            git(tmp_path / name, "submodule", "add", f"../{inner}", inner)
        pinned = commit(tmp_path / name, state="pinned")
    git(tmp_path / "pytorch", "tag", "-a", "v1", "-m", "v1")
    for name in ("fmt", "kineto", "pytorch"):
        commit(tmp_path / name, state="later")
    return GitSource((tmp_path / "pytorch").as_uri(), pinned, "v1")


def fetched(source, folder):
    git_source.Clone(source, folder, print).check_out()
    return [(folder / inner / "state").read_text() for inner in ("", "kineto", "kineto/fmt")]


def test_git_fetches_the_pinned_commit_shallowly_with_nested_submodules(upstream, tmp_path):
    assert fetched(upstream, tmp_path / "src") == ["pinned"] * 3
    assert git(tmp_path / "src", "rev-list", "--count", "HEAD") == "1"


def test_a_server_that_serves_only_names_is_asked_for_the_tag(upstream, tmp_path, git_config):
    git_config.write_text(git_config.read_text() + "version = 0\n")
    assert fetched(upstream, tmp_path / "src") == ["pinned"] * 3


def test_a_moved_tag_never_stands_in_for_the_commit(upstream, tmp_path, git_config):
    git(tmp_path / "pytorch", "tag", "--force", "v1")
    assert fetched(upstream, tmp_path / "by-id") == ["pinned"] * 3
    git_config.write_text(git_config.read_text() + "version = 0\n")
    assert fetched(GitSource(upstream.url, upstream.commit), tmp_path / "by-branch") == ["pinned"] * 3
    with pytest.raises(SourceFailed, match="No branch of"):
        fetched(GitSource(upstream.url, "1" * 40), tmp_path / "src")
    with pytest.raises(SourceFailed, match=r"The tag v1 is at \w+, not at the pinned commit"):
        fetched(GitSource(upstream.url, "1" * 40, "v1"), tmp_path / "src")
    assert not (tmp_path / "src/state").exists()


@pytest.mark.parametrize("drops", [2, 100])
def test_a_dropped_connection_is_tried_again_and_resumed(upstream, tmp_path, git_config, drops):
    count = tmp_path / "count"
    cut = '{ "$@" | head -c 40; exit 1; }'
    hook = f'echo >> {count}; [ $(wc -l < {count}) -le {drops} ] && {cut}; exec "$@"'
    settings = git_config.read_text()
    git_config.write_text(
        f"{settings}[uploadpack]\npackObjectsHook = {make_program(tmp_path / 'drop', hook)}\n"
    )
    if drops == 100:
        with pytest.raises(SourceFailed, match="Cannot fetch commit"):
            fetched(upstream, tmp_path / "src")
        (tmp_path / "src/.git/shallow.lock").touch()
        git_config.write_text(settings)
    assert fetched(upstream, tmp_path / "src") == ["pinned"] * 3
    assert len(count.read_text()) > 2


@pytest.mark.parametrize("gitdir", ["kineto", "kineto/modules/fmt"])
def test_a_submodule_clone_that_was_cut_short_is_made_again(upstream, tmp_path, gitdir):
    fetched(upstream, tmp_path / "src")
    (tmp_path / "src/.git/modules" / gitdir / "HEAD").write_text("ref: refs/heads/unborn\n")
    assert fetched(upstream, tmp_path / "src") == ["pinned"] * 3


def test_a_tag_or_a_branch_resolves_to_the_commit_that_it_has_now(upstream, tmp_path):
    def resolve(network=ONLINE, **name):
        return (
            git_source.Clone(GitSource(upstream.url, **name), tmp_path / "c", print, network).resolve().commit
        )

    head = git(tmp_path / "pytorch", "rev-parse", "HEAD")
    git(tmp_path / "pytorch", "branch", "v1")
    git(tmp_path / "pytorch", "tag", "team/é.2")
    assert [resolve(tag="v1"), resolve(branch="v1"), resolve(tag="team/é.2")] == [upstream.commit, head, head]
    git(tmp_path / "pytorch", "branch", "--force", "v1", upstream.commit)
    assert resolve(branch="v1") == upstream.commit
    with pytest.raises(SourceFailed, match=r"has no branch team/é\.2.*source\.tag"):
        resolve(branch="team/é.2")


def test_offline_stale_branch(upstream, tmp_path):
    def build(branch="ours"):
        clone = git_source.Clone(GitSource(upstream.url, branch=branch), tmp_path / "c", print, OFFLINE)
        clone.source = clone.resolve()
        clone.check_out()
        return clone.read("state"), clone.read("absent"), (clone.folder / "kineto/state").read_text()

    git(tmp_path / "pytorch", "checkout", "-b", "ours")
    assert build() == ("later", "", "pinned")
    git(tmp_path / "pytorch", "submodule", "update", "--remote")
    commit(tmp_path / "pytorch", state="newest")
    assert build() == ("newest", "", "later")
    shutil.rmtree(tmp_path / "pytorch")
    assert build() == ("newest", "", "later")
    with pytest.raises(NotReady, match="--offline forbids"):
        build("other")


def test_local_submodule(upstream, tmp_path, git_config):
    git(
        tmp_path / "pytorch", "config", "--file=.gitmodules", "submodule.kineto.url", str(tmp_path / "kineto")
    )
    absolute = commit(tmp_path / "pytorch")
    git_config.write_text('[protocol "file"]\nallow = user\n')  # git's default from 2.38 on.
    assert fetched(upstream, tmp_path / "src") == ["pinned"] * 3
    with serve_git(tmp_path, "me:pw") as server, pytest.raises(SourceFailed, match=r"protocol\.file\.allow"):
        fetched(GitSource(server.url.replace("//", "//me:pw@") + "/pytorch", absolute), tmp_path / "remote")


def test_git_relative_url(upstream, tmp_path):
    source = f"{{kind: git, url: ./pytorch, tag: v1, commit: '{upstream.commit}'}}"
    (tmp_path / "a.yaml").write_text(f"format: 1\nextends: jetson-agx\nsource: {source}\n")
    recipe = load_recipe(tmp_path / "a.yaml")
    assert recipe.resolved["source"]["url"] == str(tmp_path / "pytorch")
    assert fetched(recipe.source, tmp_path / "src") == ["pinned"] * 3


def test_each_failure_of_git_is_named_for_what_it_is(upstream, tmp_path):
    def advice(url, commit=upstream.commit):
        with pytest.raises(SourceFailed) as caught:
            fetched(GitSource(url, commit), tmp_path / "src")
        return str(caught.value).splitlines()[-1]

    assert "no repository at that address" in advice(str(tmp_path / "absent"))
    assert "Correct source.commit" in advice(upstream.url, "1" * 40)
    with serve_git(tmp_path, "me:pw") as server:
        assert "wants a login" in advice(f"{server.url}/pytorch")
    assert "Check the network" in advice(f"{server.url}/pytorch")


def test_checkout_of_other_user(tmp_path, monkeypatch):
    checkout = tmp_path / "theirs"
    commit(checkout, **{".gitignore": "*.so\n", "old.so": ""})
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    assert list(list_checkout(checkout, {}, tmp_path / "cache", tmp_path)) == [".gitignore"]
    assert git_source.commit_date(checkout)
    (checkout / ".git/index").write_text("damaged")
    with pytest.raises(SourceFailed, match="git cannot say which files"):
        list_checkout(checkout, {}, tmp_path / "cache", tmp_path)


def test_a_private_fork_moves_on_in_one_work_folder_and_its_password_is_nowhere(project, tmp_path):
    kineto = commit(tmp_path / "kineto", state="pinned")
    commit(project.source)
    git(project.source, "submodule", "add", "../kineto", "third_party/kineto")
    (project.source / "torch/old.py").touch()
    first = commit(project.source)
    git(project.source, "branch", "ours")
    git(project.source, "rm", "torch/old.py")
    second = commit(project.source, **{"first.c": "int answer(void) { return 42; }\n"})
    with serve_git(tmp_path, "me:hunter2=/'@x") as server:
        url = server.url.replace("//", "//me:hunter2=%2F'%40x@") + "/checkout"
        project.recipe["source"] = {"kind": "git", "url": "https://example.org/x", "commit": second}
        fork = ["--set", f"source.url={url}", "--set", "source.branch=ours"]
        results = [project.run(*fork)]
        source = read_record(results[0])["source"]
        assert (source["id"], source["submodules"]) == (f"commit:{first}", {"third_party/kineto": kineto})
        assert ask_wheel(results[0]) == "41"

        before = project.objects()
        results.append(project.run(*fork, "--set", f"source.commit={second}"))
        assert ask_wheel(results[1]) == "42" and not (project.work / "src/torch/old.py").exists()
        assert "first.c, torch/old.py changed; the units that use them" in results[1]["said"]
        assert project.objects()["first.c.o"] > before["first.c.o"]

        before = project.objects()
        git(project.source, "branch", "--force", "ours", commit(project.source, README="Only words."))
        results.append(project.run(*fork, until="compile"))
        assert reasons(results[2])["fetch"] == "source changed" and project.objects() == before
        results.append(project.run(*fork, "--set", "source.branch=gone", code=4))
    assert "hunter2" not in str(results)
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]


def test_a_checkout_is_followed_and_never_changed(upstream, tmp_path):
    checkout = tmp_path / "mine"
    fetched(upstream, checkout)
    (checkout / ".gitignore").write_text("*.so\n")
    for name in ("state", "kineto/fmt/state", "kineto/new é.txt", "old.so", "build/CMakeCache.txt"):
        (checkout / name).parent.mkdir(exist_ok=True)
        (checkout / name).write_text("uncommitted")
    workspace = Workspace(checkout / "work")

    def copy_checkout():
        files = list_checkout(checkout, {}, tmp_path / "cache", checkout / "dist")
        tree = Tree(workspace.root)
        tree.restore(Pristine(checkout, files, Origin("path:")))
        tree.settle()
        return [name for name in files if (checkout / name).is_file()]

    with workspace.open():
        before = git(checkout, "status", "--porcelain")
        copied = copy_checkout()
        assert git(checkout, "status", "--porcelain") == before
        names = {name for name in copied if ".git" not in name}
        assert names == {"state", "kineto/state", "kineto/fmt/state", "kineto/new é.txt"}
        assert (workspace.source / "kineto/fmt/state").read_text() == "uncommitted"

        untouched = (workspace.source / "kineto/state").stat().st_mtime_ns
        (checkout / "state").unlink()
        (checkout / "kineto/fmt/state").write_text("again")
        copy_checkout()
        assert not (workspace.source / "state").exists()
        assert (workspace.source / "kineto/fmt/state").read_text() == "again"
        assert (workspace.source / "kineto/state").stat().st_mtime_ns == untouched


def tar_of(path, *members):
    with tarfile.open(path, "w:gz") as tar:
        for name, link in members:
            info = tarfile.TarInfo(name)
            info.mode, info.size = 0o755, 0 if link else 4
            info.type, info.linkname = (tarfile.SYMTYPE, link) if link else (tarfile.REGTYPE, "")
            tar.addfile(info, io.BytesIO(b"text"))
    return path


def test_archives_keep_links_and_modes_and_lose_their_top_folder(tmp_path):
    top, _ = archive.unpack(
        tar_of(tmp_path / "a", ("top/d/run", ""), ("top/link", "d/run")), tmp_path / "tar"
    )
    assert (top / "link").read_text() == "text" and os.access(top / "d/run", os.X_OK)
    with zipfile.ZipFile(tmp_path / "z", "w") as zipped:
        zipped.writestr("top/file", "text")
    assert (archive.unpack(tmp_path / "z", tmp_path / "zip")[0] / "file").read_text() == "text"


@pytest.mark.parametrize("target", ["d/file", "../..", "/etc/passwd"])
def test_zip_source_links(tmp_path, target):
    link = zipfile.ZipInfo("top/link")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    with zipfile.ZipFile(tmp_path / "z", "w") as zipped:
        zipped.writestr(link, target)
        zipped.writestr("top/d/file", "text")
    if target == "d/file":
        assert (archive.unpack(tmp_path / "z", tmp_path / "zip")[0] / "link").read_text() == "text"
    else:
        with pytest.raises(SourceFailed, match="outside the destination"):
            archive.unpack(tmp_path / "z", tmp_path / "zip")


@pytest.mark.parametrize("members", [[("../out", "")], [("up", ".."), ("up/out", "")]])
def test_a_member_cannot_leave_its_folder(tmp_path, members):
    packed = tar_of(tmp_path / "a", *[(name, link) for name, link in members])
    with pytest.raises(SourceFailed, match="outside the destination"):
        archive.unpack(packed, tmp_path / "in")
    assert not (tmp_path / "out").exists()


def test_what_is_no_archive_or_too_large_is_refused(tmp_path, monkeypatch):
    (tmp_path / "page").write_text("<html>")
    monkeypatch.setattr(archive, "MAX_BYTES", 6)
    for packed in (tmp_path / "page", tar_of(tmp_path / "large", ("a", ""), ("b", ""))):
        with pytest.raises(SourceFailed, match="cannot be used"):
            archive.unpack(packed, packed.with_suffix(".in"))


def test_an_archive_with_another_hash_is_not_used(project):
    with serve({"/a.tgz": b"something else"}) as server:
        project.recipe["source"] = {"kind": "archive", "url": f"{server.url}/a.tgz", "sha256": "0" * 64}
        assert "SHA-256" in project.run(code=4)["error"]["message"]
    assert not (project.work / "src").exists()


@pytest.mark.skipif(not shutil.which("dpkg-source"), reason="needs dpkg-dev")
def test_a_debian_source_package(project):
    (project.source / "debian/source").mkdir(parents=True)
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        tar.add(project.source, "mini-1")
    data = packed.getvalue()
    head = "Format: 3.0 (native)\nSource: mini\nVersion: 1\n"
    listed = f" {len(data)} mini_1.tar.gz\n"
    dsc = f"{head}Checksums-Sha256:\n {sha256(data).hexdigest()}{listed}Files:\n {'0' * 32}{listed}".encode()
    project.recipe["source"] = {
        "kind": "debian",
        "package": "mini",
        "version": 1,
        "sha256": sha256(dsc).hexdigest(),
    }
    with serve({"/pool/main/m/mini/mini_1.dsc": dsc, "/pool/main/m/mini/mini_1.tar.gz": data}) as server:
        project.recipe["debian_mirror"] = server.url
        other = ["--set", "source.version=2", "--set", f"source.sha256={'0' * 64}"]
        assert "superseded" in project.run(*other, code=4)["error"]["message"]
        project.run(until="fetch")
    assert (project.work / "src/first.c").is_file()
    assert reasons(project.run(until="fetch"))["fetch"] == "done already"
