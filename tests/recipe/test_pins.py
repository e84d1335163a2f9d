"""A commit or a hash never outlives the location that it was written for."""

import pytest

from buildkit.errors import BadInput
from buildkit.recipe import load_recipe
from buildkit.recipe.model import ArchiveSource, DebianSource, GitSource

A, B, SUM, OTHER_SUM = "a" * 40, "b" * 40, "c" * 64, "d" * 64
UPSTREAM = "format: 1\nextends: jetson-agx\ntorch: 2.1.2\n"
PINNED = load_recipe("jetson-agx", ["torch=2.1.2"]).source
URL = PINNED.url
CHILD = "format: 1\nextends: parent.yaml\n"


@pytest.fixture
def parent(save):
    return lambda source, more="": save(f"{UPSTREAM}source: {source}\n{more}", "parent.yaml")


@pytest.mark.parametrize(
    ("source", "changes", "expected"),
    [
        ("{url: fork}", [], GitSource("fork", "", "v2.1.2")),
        ("{tag: ours}", [], GitSource(URL, "", "ours")),
        ("{url: fork, branch: main}", [], GitSource("fork", "", "", "main")),
        ("{}", ["source.url=fork", "torch=2.0.1"], GitSource("fork", "", "v2.0.1")),
        ("{}", ["source.branch=main"], GitSource(URL, "", "", "main")),
        ("{branch: main}", ["source.tag=ours"], GitSource(URL, "", "ours")),
        ("{}", ["source.branch=müller/#12"], GitSource(URL, "", "", "müller/#12")),
        ("{}", ["source.commit="], GitSource(URL, "", "v2.1.2")),
        (f"{{url: fork, commit: {A}}}", [], GitSource("fork", A, "v2.1.2")),
        (f"{{url: fork, commit: {A}}}", ["source.url=other"], GitSource("other", "", "v2.1.2")),
        (f"{{url: fork, commit: {A}}}", ["source.tag=next"], GitSource("fork", "", "next")),
        (f"{{url: fork, commit: {A}}}", ["source.tag="], GitSource("fork", A, "")),
        (f"{{commit: {A}}}", ["torch=2.0.1", "source.tag=v2.0.1"], GitSource(URL, "", "v2.0.1")),
        ("{url: fork, branch: main}", [f"source.commit={A}"], GitSource("fork", A, "", "main")),
        # All settings are one layer, in any order.
        ("{}", [f"source.commit={A}", "source.url=fork"], GitSource("fork", A, "v2.1.2")),
        # The same location again is no change.
        (f"{{url: '{URL}', tag: v2.1.2}}", [], PINNED),
        ("{url: fork}", [f"source.url={URL}"], PINNED),
        # A version with no pin.
        ("{}", ["torch=2.99.0", "source.tag=v2.99.0"], GitSource(URL, "", "v2.99.0")),
        ("{url: fork}", ["torch=2.99.0"], GitSource("fork", "", "v2.99.0")),
        ("{}", ["torch=2.99.0", f"source.commit={A}"], GitSource(URL, A, "v2.99.0")),
        (f"{{url: fork}}\nvars: {{commits: {{2.1.2: {B}}}}}", [], GitSource("fork", B, "v2.1.2")),
    ],
)
def test_git(load, source, changes, expected):
    recipe = load(f"{UPSTREAM}source: {source}\n", *changes)
    assert recipe.source == expected
    assert recipe.resolved["source"].get("commit", "") == expected.commit


@pytest.mark.parametrize(
    ("source", "changes", "message"),
    [
        ("{}", ["torch=2.99.0"], r"torch has no pin. Add --set source.commit=ID, or choose from .*2\.1\.2"),
        ("{tag: a, branch: b}", [], "set together with source.tag"),
        ("{}", ["source.tag=a", "source.branch=b"], "set together with source.tag"),
        ("{url: fork, tag: null}", [], "source.commit is not set for this URL"),
        ("{branch: --upload-pack=x}", [], "a branch name"),
        ("{branch: 'main:refs/heads/*'}", [], "a branch name"),
        (f"{{commit: {A}}}", ["torch=2.0.1"], r"source.tag has changed since source.commit .*mine.yaml:4"),
        (
            f"{{url: '{{{{ vars.url }}}}', commit: {A}}}\nvars: {{url: fork}}",
            ["vars.url=other"],
            "source.url has changed since source.commit",
        ),
        ("{path: checkout}", [], "source.path means nothing to a source of the kind git"),
    ],
)
def test_git_is_refused(load, source, changes, message):
    with pytest.raises(BadInput, match=message):
        load(f"{UPSTREAM}source: {source}\n", *changes)


def test_templates_do_not_see_a_commit_that_was_dropped(load):
    text = UPSTREAM + "source: {url: fork}\nenv: {AT: \"{{ source.commit | default('none') }}\"}\n"
    assert load(text).env["AT"] == "none"


def test_a_pin_may_come_before_its_location(load, parent):
    parent(f"{{kind: archive, sha256: {SUM}}}")
    assert load(CHILD + "source: {url: a.tgz}\n").source == ArchiveSource("a.tgz", SUM)


ARCHIVE = f"{{kind: archive, url: 'v{{{{ torch }}}}.tgz', sha256: {SUM}}}"
DEBIAN = f"{{kind: debian, package: pytorch, version: 1-1, sha256: {SUM}}}"


@pytest.mark.parametrize(
    ("source", "change"),
    [
        (ARCHIVE, "source.url=fork.tgz"),
        (ARCHIVE, "torch=2.0.1"),
        (DEBIAN, "source.version=1-2"),
        (DEBIAN, "source.package=pytorch-cuda"),
        (DEBIAN, "source.file=pytorch_1.orig.tar.gz"),
        (DEBIAN.replace("{", "{file: a.tar.gz, "), "source.file="),
    ],
)
def test_a_hash_must_be_given_again_for_another_file(load, parent, source, change):
    parent(source)
    with pytest.raises(BadInput, match=r"has changed since source.sha256 was set at .*parent.yaml:4"):
        load(CHILD, change)
    assert load(CHILD, f"source.sha256={SUM}", change).source.sha256 == SUM


def test_a_table_of_hashes_follows_the_version_but_not_another_url(load, parent):
    parent(
        ARCHIVE.replace(SUM, "'{{ vars.sums[torch] }}'"),
        f"vars: {{sums: {{2.1.2: {SUM}, 2.0.1: {OTHER_SUM}}}}}",
    )
    assert load(CHILD, "torch=2.0.1").source == ArchiveSource("v2.0.1.tgz", OTHER_SUM)
    with pytest.raises(BadInput, match=r"source\.url has changed"):
        load(CHILD, "torch=2.0.1", "source.url=fork.tgz")


@pytest.mark.parametrize("torch", [[], ["torch=2.1.0"]])
@pytest.mark.parametrize("extra", ["torchvision", "torchaudio"])
def test_another_release_of_an_extra_does_not_get_the_pin_of_this_one(extra, torch):
    with pytest.raises(BadInput, match=f"has changed since projects.{extra}.source"):
        load_recipe("jetson-agx", [f"extras={extra}", f"projects.{extra}.version=0.99.0", *torch])


def test_a_pin_and_its_location_may_both_be_variables(load, parent):
    parent("{kind: archive, url: '{{ vars.url }}', sha256: '{{ vars.sum }}'}")
    text = CHILD + f"vars: {{url: a.tgz, sum: {SUM}}}\n"
    assert load(text, "vars.url=b.tgz", f"vars.sum={OTHER_SUM}").source == ArchiveSource("b.tgz", OTHER_SUM)
    with pytest.raises(BadInput, match=r"source\.url has changed"):
        load(text, "vars.url=b.tgz")


def test_one_file_of_a_debian_package_needs_no_version(load):
    text = f"{UPSTREAM}source: {{kind: debian, package: pytorch, sha256: {SUM}}}\n"
    assert load(text.replace("{kind", "{file: a.tgz, kind")).source == DebianSource(
        "pytorch", "", SUM, "a.tgz"
    )
    with pytest.raises(BadInput, match=r"source\.version is not set"):
        load(text)
    with pytest.raises(BadInput, match="a file name"):
        load(text.replace("{kind", "{file: ../a.tgz, kind"))


def test_a_fork_of_a_debian_source_is_not_ignored():
    with pytest.raises(BadInput, match=r"source\.url means nothing to a source of the kind debian"):
        load_recipe("debian-cuda12", ["source.url=fork"])


@pytest.mark.parametrize(
    ("settings", "follows"),
    [
        (["source.branch=main"], True),
        ([f"source.commit={'a' * 40}"], True),
        (["source.tag=v2.0.1"], True),
        (["source.url=https://example.org/fork"], False),
        (["source.branch=main", "torch=2.1.2"], False),
        ([], False),
    ],
)
def test_a_source_of_ones_own_decides_a_version_that_is_only_inherited(settings, follows):
    recipe = load_recipe("jetson-agx", settings)
    assert bool(recipe.with_version) == follows
    if follows:
        again = recipe.with_version("2.0.1")
        assert (again.torch, again.resolved["torch"], again.with_version) == ("2.0.1", "2.0.1", None)
        assert (again.source.branch, again.source.url) == (recipe.source.branch, recipe.source.url)


def test_a_checkout_decides_it_at_once(tmp_path):
    (tmp_path / "version.txt").write_text("2.0.0a0\n")
    assert load_recipe("jetson-agx", source=tmp_path).torch == "2.0.0"
