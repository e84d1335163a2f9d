"""The miniature with programs as old as JetPack 4's and 5's, from conda-forge. `pytest -m wheels`."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from mini import make_program
from offline import carry_over, depend_on

pytestmark = [
    pytest.mark.wheels,
    pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba"),
]
TESTS = Path(__file__).parents[1]
#: These predate GIT_CONFIG_GLOBAL, with which the tests give git its settings.
OLD_GIT = """if [ -n "$GIT_CONFIG_GLOBAL" ]; then
  export HOME="$GIT_CONFIG_GLOBAL.home"
  [ -d "$HOME" ] || {{ mkdir "$HOME"; ln -s "$GIT_CONFIG_GLOBAL" "$HOME/.gitconfig"; }}
fi
exec {}/bin/git "$@"
"""
ENSUREPIP = """import os, sys
os.execve(sys.executable, [sys.executable, "{0}/pip", "install", "-I", "--no-index", "{0}"], {{}})
"""


def run(*argv, **options):
    done = subprocess.run(argv, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(prefix, package):
    run("micromamba", "create", "--yes", "--quiet", "--prefix", prefix, "--channel", "conda-forge", package)
    return prefix


def python_with_pip(prefix, version, pip):
    """An interpreter whose virtual environments start with that pip, as Ubuntu's do."""
    ensurepip = install(prefix, f"python={version}") / f"lib/python{version}/ensurepip"
    run(sys.executable, "-m", "pip", "download", "--no-deps", "--dest", prefix, f"pip=={pip}")
    (ensurepip / "__main__.py").unlink()  # It is a hard link into micromamba's cache.
    (ensurepip / "__main__.py").write_text(ENSUREPIP.format(next(prefix.glob("pip-*.whl"))))
    python = prefix / f"bin/python{version}"
    run(python, "-m", "venv", prefix / "trial")
    assert run(prefix / "trial/bin/pip", "--version").startswith(f"pip {pip} ")
    return python


@pytest.fixture(scope="module")
def pythons(tmp_path_factory):
    return {
        version: python_with_pip(tmp_path_factory.mktemp("python") / "prefix", version, pip)
        for version, pip in (("3.6", "9.0.1"), ("3.8", "20.0.2"))
    }


@pytest.mark.parametrize("version", ["2.17.1", "2.25.0"])
def test_git(tmp_path, version):
    git = make_program(tmp_path / "bin/git", OLD_GIT.format(install(tmp_path / "git", f"git={version}")))
    assert version in run(git, "--version")
    tests = [
        TESTS / "source/test_sources.py",
        TESTS / "source/test_patches.py",
        TESTS / "offline/test_offline.py",
    ]
    chosen = ["-k", "not (archive or debian) and (not test_offline or submodules)"]
    env = {**os.environ, "PATH": f"{git.parent}:{os.environ['PATH']}"}
    options = ["-q", "--tb=short", "-p", "no:cacheprovider", "--basetemp", tmp_path / "inner"]
    run(sys.executable, "-m", "pytest", *options, *tests, *chosen, env=env)


def test_ccache_hits_in_another_work_folder(project, tmp_path):
    """4.1 is conda-forge's oldest. Like JetPack's 3.4 and 3.7, it has no log of a run's hits."""
    ccache = install(tmp_path / "ccache", "ccache=4.1") / "bin/ccache"
    make_program(project.root / "bin/ccache", f'[ -z "$CCACHE_DEPEND" ] && exec {ccache} "$@"')

    def hits():
        shown = run(ccache, "--print-stats", env={"CCACHE_DIR": str(project.root / "cache/ccache")})
        return sum(map(int, re.findall(r"_cache_hit\t(\d+)", shown)))

    assert "bin/ccache 4.1" in project.run(until="compile")["said"]
    project.work = project.root / "deeper/work"
    project.run(until="configure")
    before = hits()
    project.run()
    assert hits() == before + 2


@pytest.mark.parametrize("version", ["3.6", "3.8"])
def test_pip_online_and_then_offline_with_the_tool_carried_over(project, pythons, version):
    """pip 9 knows no manylinux2014, and the cache also holds wheels that are only for Python 3.8."""
    project.recipe["python"] = str(pythons[version])
    project.recipe["build"].update(requirements=["pyyaml>=6"], system_site_packages=False)
    depend_on(project, "typing-extensions", "markupsafe>=2", "packaging")
    online = project.run(until="verify")
    fetched = project.finish(project.start("--tool", "3.8", command="fetch"))
    project.env["PATH"] = f"{pythons['3.8'].parent}:{project.env['PATH']}"
    project.env.pop("PYTHONPATH", None)
    offline = carry_over(project, fetched)
    assert fetched["commands"][-1].startswith("buildkit-tool/bin/torch-buildkit build")
    for result in (online, offline):
        assert result["results"][0]["verdict"] == "unproven"
    record = json.loads(Path(offline["record"]).read_text())
    assert record["toolchain"]["python"]["version"].startswith(version)

    # The installed copy, on Python 3.8, can pass itself on in turn.
    project.tool = [project.root / "buildkit-tool/bin/torch-buildkit"]
    project.finish(project.start("--tool", "3.8", command="fetch"))
    first, second = (next(project.root.glob(f"{one}/wheels/torch_b*")) for one in ("buildkit-cache", "cache"))
    with zipfile.ZipFile(first) as built, zipfile.ZipFile(second) as packed:
        assert sorted(built.namelist()) == sorted(packed.namelist())
