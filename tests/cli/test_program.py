"""The installed command: its words, its help, its completion and its terminal."""

import json
import os
import pty
import signal
import subprocess
import sys

import pytest
import yaml
from mini import make_program, wait_for

from buildkit.cli import COMMANDS
from buildkit.cli.completion import STAGES, candidates
from buildkit.cli.program import main, parse
from buildkit.errors import BadInput
from buildkit.system.files import DATA

TOOL = [sys.executable, "-m", "buildkit"]


@pytest.fixture
def tool(monkeypatch, capsys):
    def call(*words):
        monkeypatch.setattr(sys, "argv", ["torch-buildkit", *words])
        monkeypatch.setattr(sys, "dont_write_bytecode", sys.dont_write_bytecode)
        monkeypatch.setattr(signal, "signal", lambda *_: None)
        try:
            main()
        except SystemExit as ended:
            return ended.code, *capsys.readouterr()
        return 0, *capsys.readouterr()

    return call


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("verify a.whl --static build --wheel c", {"wheel": ["c", "a.whl", "build"], "static": True}),
        ("verify -- -odd.whl", {"wheel": ["-odd.whl"]}),
        ("explain -", {"log": ["-"]}),
        ("build --set a=b x --out=build", {"set": ["a=b"], "recipe": "x", "out": "build"}),
        ("shell x --command=-l", {"recipe": "x", "command": "-l"}),
    ],
)
def test_bare_words_get_their_flag(typed, meant):
    assert parse(typed.split()) == (typed.split()[0], meant)


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("biuld x", "Did you mean build?"),
        ("help", "Did you mean --help?"),
        ("stat", "Did you mean status?"),
        ("build x -l", "no flag -l"),
        ("doctor x build --recipe x", "one word too many"),
        ("build x --dry_run", "Did you mean --dry-run?"),
        ("build x -fresh", "Did you mean --fresh?"),
        ("build x -v", "Did you mean --verbose?"),
        ("--container build x", "goes after a command"),
        ("build x --set", "expected one argument"),
        ("build --out --container", "expected one argument"),
        ("build x --container=false", "ignored explicit argument"),
        ("build --recipe x --recipe y", "takes one --recipe"),
        ("build x --set a=1 b=2", "its own --set"),
        ("--print-completion-script csh", "bash.*zsh.*fish"),
    ],
)
def test_a_wrong_word_is_named(typed, message):
    with pytest.raises(BadInput, match=message.replace("?", r"\?")):
        parse(typed.split())


@pytest.mark.parametrize(
    "typed", ["recipes --jsn", "-T soon recipes", "-f x.y recipes", "recipes -eZ", "-F x --list recipes"]
)
def test_a_usage_error_exits_2_and_is_json(tool, typed):
    code, out, err = tool(*typed.split(), "--json")
    assert code == 2 == json.loads(out)["error"]["code"]
    assert err.startswith("error: ")


def test_help_lists_the_commands_first_and_only_flags_that_work(tool):
    code, out, _ = tool("--help")
    assert (code, out) == tool()[:2] and code == 0
    places = [
        out.index(text) for text in ("GPU kernels", *(f"\n  {name} " for name in COMMANDS), "--version")
    ]
    assert places == sorted(places)
    assert "--pty" not in out + tool("build", "x", "--help")[1]
    assert "--until STAGE" in tool("build", "-h")[1]


@pytest.mark.parametrize("how", ["variable", "file"])
def test_invokes_dry_setting_never_gives_success_without_a_wheel(project, how):
    if how == "file":
        (project.root / ".invoke.yaml").write_text("run: {dry: true}")
    project.env.update({"HOME": str(project.root)} if how == "file" else {"INVOKE_RUN_DRY": "1"})
    project.tool = [sys.executable, "-m", "invoke", "--search-root", str(DATA)]
    assert "run.dry" in project.run(code=2)["error"]["message"]
    project.tool = TOOL
    assert project.run(until="check")["stage"] == "check"


def test_a_dry_run_ends_with_what_is_known_not_to_build(tool):
    code, out, err = tool("build", "jetson-agx-jp4", "--set", "torch=2.1.2", "--dry-run")
    assert code == 2 and yaml.safe_load(out)["known_problems"]
    assert "known not to build" in err and "--set torch=1.10.2" in err
    assert tool("build", "jetson-agx-jp4", "--dry-run")[2] == ""


def test_a_shown_recipe_has_the_same_source_or_a_marked_gap(tool):
    def shown(url):
        return tool("recipes", "jetson-agx", "--set", f"source.url={url}", "--set", "source.tag=v1")[1]

    assert yaml.safe_load(shown("ssh://git@host/x.git"))["source"]["url"] == "ssh://git@host/x.git"
    marked = shown("https://host/x.git?private_token=abc")
    assert (
        marked.startswith("# Each **** stands for a secret")
        and "abc" not in marked.partition("host/x")[2][:30]
    )


def test_neither_a_complaint_nor_a_crash_shows_a_secret(tool, monkeypatch):
    code, out, err = tool("recipes", "jetson-agx", "--set", "env.API_TOKEN={{ hush-hush-1", "--json")
    assert code == 2 and "hush" not in out + err
    monkeypatch.setattr("buildkit.cli.recipes.recipe_names", lambda: int("https://me:hush-hush-2@host/"))
    code, out, err = tool("recipes", "--json")
    assert code == 1 and "Traceback" in err and "hush-2@" not in out + err.rpartition("ValueError:")[2]


def test_an_audit_does_not_wait_for_the_builders_imports():
    code = "import sys; from buildkit.cli.program import parse; parse(['verify', 'x']); "
    code += "sys.exit('buildkit.engine' in sys.modules or 'invoke' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_completion(tool, tmp_path):
    from buildkit.pytorch.pipeline import stage_names
    from buildkit.recipe import load_recipe

    assert list(STAGES) == stage_names(load_recipe("debian-cuda12"))
    assert candidates(["x"]) == list(COMMANDS)
    assert candidates(["x", "build", "--until", "co"]) == ["configure", "compile"]
    assert candidates(["x", "build", "--recipe", "=", "jetson-o"]) == ["jetson-orin"]
    assert candidates(["x", "verify", ""]) == candidates(["x", "build", "--out", ""]) == []
    make_program(tmp_path / "torch-buildkit", f'exec {" ".join(TOOL)} "$@"')
    script = tool("--print-completion-script", "bash")[1]
    script += (
        'COMP_WORDS=(torch-buildkit build "" --json); COMP_CWORD=2; _torch_buildkit; echo ${COMPREPLY[@]}'
    )
    env = {**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    assert "jetson-agx" in subprocess.check_output(["bash", "-c", script], env=env, text=True).split()


def test_a_build_into_a_log_outlives_its_terminal(project):
    started, closed, log = project.root / "started", project.root / "closed", project.root / "log"
    project.hook("compile", f"touch {started}; until [ -e {closed} ]; do sleep 0.05; done")
    (project.root / "mini.yaml").write_text(yaml.safe_dump(project.recipe))
    terminal, inner = pty.openpty()
    with log.open("w") as file:
        argv = [*TOOL, "build", "mini.yaml", "--until", "package"]
        process = subprocess.Popen(argv, cwd=project.root, env=project.env, stdout=file, stderr=inner)
    os.close(inner)
    wait_for(lambda: started.exists() or process.poll() is not None)
    os.close(terminal)
    process.send_signal(signal.SIGHUP)
    closed.touch()
    assert process.wait() == 0
    assert f"wheel:   {project.out}/torch-" in log.read_text()


def test_verbose_doctor_shows_its_commands_and_does_not_lecture_a_builder(project):
    (project.root / "mini.yaml").write_text(yaml.safe_dump(project.recipe))
    argv = [*TOOL, "doctor", "mini.yaml", "--verbose"]
    ended = subprocess.run(argv, cwd=project.root, env=project.env, capture_output=True, text=True)
    assert "Ready to build mini" in ended.stdout and "no-cuda-device" not in ended.stdout
    assert f"    | $ {sys.executable}" in ended.stderr
