"""Credentials that are typed into a recipe stay hidden, and hiding them alters nothing else."""

import json
import re
from pathlib import Path

import pytest
import yaml
from mini import Project, commit, read_record

from buildkit.errors import BadInput, NotReady
from buildkit.recipe import load_cells, load_recipe, recipe_from_data
from buildkit.recipe.secrets import hide_setting
from buildkit.system import redaction
from buildkit.system.redaction import declared, hide, hide_all, shown_command

HEAD = "format: 1\nextends: jetson-agx\n"
TOKEN = "ghp_hush0123456789abcdefghijklmnopqrstuv"


@pytest.fixture(autouse=True)
def nothing_known(monkeypatch):
    monkeypatch.setattr(redaction, "_known", set())


def prepare(*words):
    return {"build": {"prepare": [list(words)]}}


@pytest.mark.parametrize(
    "keys",
    [
        {"env": {"GITHUB_ACCESS": TOKEN}},
        {"env": {"EXTRA_HEADER": "Authorization: Bearer hush.1"}},
        {"env": {"EXTRA_HEADER": "Authorization: Basic hush=="}},
        {"env": {"EXTRA_HEADER": "bearer hush"}},
        {"env": {"DSN": "host=db password=hush"}},
        {"env": {"PIN_KEY": "hush"}, "description": "{{ env.PIN_KEY }} again"},
        {"env": {"API_TOKEN": "hush-1234"}, **prepare("tool", "hush-1234")},
        {
            "vars": {"secrets": {"a": "hush me"}, "b": "{{ vars.secrets.a | upper }}"},
            "env": {"C": "{{ vars.b }}"},
        },
        {"source": {"url": "https://me:hush@host/x", "commit": "a" * 40}},
        {"cmake": {"UPLOAD_TOKEN": 'hush"$'}},
        prepare("tool", "--password=hush"),
        prepare("tool", "--api-key", "hush me"),
        prepare("curl", "-u", "me:hush", "https://host/x"),
        prepare("curl", "-H", "X-Api-Key: hush"),
        prepare("docker", "login", "-u", "me", "-p", "hush"),
        prepare("sh", "-c", "DB_PASS='hush me' tool --token hush2 && make"),
    ],
    ids=str,
)
def test_secrets_leak(load, keys):
    recipe = load(HEAD + yaml.safe_dump(keys))
    real = [*recipe.env.values(), *recipe.cmake.values(), recipe.source.url, recipe.description]
    shown = [*map(hide, real), *map(shown_command, recipe.build.prepare)]
    assert "hush" in str([real, recipe.build.prepare]).lower()
    assert "hush" not in json.dumps([recipe.resolved, shown]).lower()


@pytest.mark.parametrize(
    "keys",
    [
        {
            "env": {
                "USE_KEY": "1",
                "TOKENIZERS_PARALLELISM": "many",
                "KEY_FILE": __file__,
                "GIT_CONFIG_KEY_0": "a.b",
            }
        },
        prepare("sh", "-c", 'mkdir -p build && git diff -u a:1 && curl --token "$TOKEN" && echo key value'),
        {"env": {"CXXFLAGS": "-Wno-pass-failed main.c -pass-remarks=inline gloo-with-a-very-long-name.o"}},
        prepare("rsync", "-u", "host:folder", "--token-file", "a.txt", "--no-auth", "build"),
        prepare("python", "-u", "gen.py", "--no-auth", "--out", "ssh://git@host/x"),
    ],
    ids=str,
)
def test_what_is_no_secret_stays(load, keys):
    assert "****" not in json.dumps(load(HEAD + yaml.safe_dump(keys)).resolved)


def test_cache_key_garbles_record(load, monkeypatch, tmp_path):
    plain = load(HEAD)
    commit = plain.source.commit
    monkeypatch.setenv("CACHE_KEY", commit)
    monkeypatch.setenv("JUPYTER_PASSWORD", "python")
    assert load(HEAD).resolved == plain.resolved and hide(f"python {commit}") == f"python {commit}"

    typed = load(HEAD, f"env.CACHE_KEY={commit}", "env.JUPYTER_PASSWORD=python").resolved
    assert typed == {
        **plain.resolved,
        "env": {**plain.resolved["env"], "CACHE_KEY": "****", "JUPYTER_PASSWORD": "****"},
    }
    data = {"wheel": "/home/python/a.whl", "source": {"id": f"commit:{commit}"}, "recipe": typed}
    assert hide_all({**data, "message": "python"}) == {**data, "message": "****"}


@pytest.mark.parametrize(
    "text",
    [
        "env:\n  API_TOKEN: *hush",
        "env:\n  API_TOKEN: !hush!x y",
        "env:\n  API_TOKEN: 'a{{ hush }}b'",
        "env:\n  API_TOKEN: '{% hush %}'",
        'env:\n  API_TOKEN: "hush\\nhush\'"',
        "env:\n  API_TOKEN: hush\ncuda:\n  version: '{{ env.API_TOKEN }}'",
        "env:\n  API_TOKEN: hush-1 hush-2\ncuda:\n  architectures: '{{ env.API_TOKEN | upper }}'",
        "env:\n  API_TOKEN: hush\n  B: '{{ vars.commits[env.API_TOKEN] }}'",
        "env:\n  API_TOKEN: hush\nlocal_version: 'a{{ env.API_TOKEN }}'",
        "vars:\n  token: hush\npatches: ['{{ vars.token }}.patch']",
        f"torch: {TOKEN}",
        "build:\n  requirements: ['https://me:hush@host/a.whl']",
        "secrets: [API_TOKEN]\nenv:\n  API_TOKEN: hush",
    ],
)
def test_secret_in_recipe_error(load, text):
    with pytest.raises(BadInput, match=r"mine\.yaml:\d") as caught:
        load(HEAD + text)
    assert "hush" not in str(caught.value).lower()


def test_a_mistyped_setting_is_not_repeated():
    with pytest.raises(BadInput, match=r"not 'env\.API_TOKEN:\.\.\.'"):
        load_recipe("jetson-agx", ["env.API_TOKEN:hush"])
    settings = ["env.A=b c", "env.PASS=x", "build.prepare=[[a, --token, hush]]", "source.url=https://a:b@c/"]
    shown = ["env.A=b c", "env.PASS=****", "build.prepare=****", "source.url=https://****@c/"]
    assert list(map(hide_setting, settings)) == shown


def test_secret_in_wheel_name(save):
    path = save(HEAD + "matrix:\n  env.LICENCE_KEY: [HUSH-1, HUSH-2]\n")
    names = [(cell.name, cell.recipe.wheel_version.rpartition(".")[2]) for cell in load_cells(path)]
    assert names == [("1", "licencekey1"), ("2", "licencekey2")]
    assert "hush" not in json.dumps(load_recipe(path).resolved).lower()


@pytest.mark.parametrize(
    "url", ["https://me:hush@host/x", "https://host/x?token=hush", f"https://host/{TOKEN}/x"]
)
def test_replay_login_drops_commit(load, tmp_path, url):
    data = load(HEAD, f"source.url={url}", "source.branch=ours", f"source.commit={'a' * 40}").resolved
    with pytest.raises(BadInput, match=r"--set source\.url=VALUE\.$"):
        recipe_from_data("a", data, tmp_path)
    source = recipe_from_data("a", data, tmp_path, [f"source.url={url}"]).source
    assert (source.url, source.commit) == (url, "a" * 40)


def test_a_login_keeps_the_pin_of_its_url():
    plain = load_recipe("jetson-agx").source
    with_login = plain.url.replace("//", "//me:hush@")
    assert load_recipe("jetson-agx", [f"source.url={with_login}"]).source.commit == plain.commit


def test_a_declared_secret_is_hidden_whatever_it_is_called(load, monkeypatch):
    with pytest.raises(NotReady, match="ANY is not set"):
        declared(["ANY"])
    monkeypatch.setenv("ANY", "hush/1234")
    monkeypatch.setenv("PIN", "k9")
    assert declared(["ANY", "PIN"]) == {"ANY": "hush/1234", "PIN": "k9"}
    assert hide("hush/1234 hush%2F1234 hush\\/1234 k9, k99") == "**** **** **** ****, k99"
    resolved = load(HEAD + "secrets: [ANY]", "env.COPY=hush/1234").resolved
    assert (resolved["secrets"], resolved["env"]["COPY"]) == (["ANY"], "****")


def test_a_whole_build_stores_no_secret_and_its_paths_and_record_stay_right(tmp_path):
    """The declared secret is a plain word, which the paths of the build hold too."""
    (tmp_path / "nvidia").mkdir()
    project = Project(tmp_path / "nvidia", forked=True)
    pinned = commit(project.source)
    project.env.update(CACHE_KEY=pinned, JUPYTER_PASSWORD="nvidia", DEPLOY="hush-declared")
    project.recipe.update(
        source={"kind": "git", "url": "./checkout", "commit": pinned},
        secrets=["DEPLOY", "JUPYTER_PASSWORD"],
        env={"GITHUB_ACCESS": TOKEN, "EXTRA_HEADER": "Authorization: Bearer hush-header"},
    )
    project.recipe["build"]["prepare"] = [["echo", "--password=hush-word"]]
    project.hook("compile", 'echo "seen $DEPLOY $GITHUB_ACCESS $EXTRA_HEADER"')
    results = [project.run("--dry-run"), project.run("--verbose")]
    assert "seen **** **** Authorization: Bearer ****" in (project.work / "logs/compile.log").read_text()
    record = read_record(results[1])
    assert record["source"]["id"] == f"commit:{pinned}" and Path(results[1]["wheel"]).is_file()
    assert record["recipe"]["source"] == {"kind": "git", "url": str(project.source), "commit": pinned}
    results.append(project.run(recipe=results[1]["record"], code=2))
    assert "--set env.GITHUB_ACCESS=VALUE" in results[2]["error"]["message"]
    written = (path for name in ("work", "dist", "cache") for path in (project.root / name).rglob("*"))
    assert not [path for path in written if path.is_file() and re.search(b"hush[-0]", path.read_bytes())]
    assert "hush" not in str(results)
