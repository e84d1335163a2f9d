"""A git repository at a pinned commit, with its submodules."""

from __future__ import annotations

import os
import time
from pathlib import Path

from buildkit import process
from buildkit.download import redact
from buildkit.errors import SourceFailed
from buildkit.process import OnLine, Result
from buildkit.recipe.model import GitSource

#: Seconds to wait before each further try.
PAUSES = (1, 4)
_BRANCHES = "+refs/heads/*:refs/remotes/origin/*"
_OPTIONS = ("core.longpaths=true", "core.autocrlf=false", "http.lowSpeedLimit=1000", "http.lowSpeedTime=60")


def fetch_git(source: GitSource, folder: Path, log: OnLine) -> None:
    """Safe to repeat on a folder that an interrupted call left."""
    env = {name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_WORK_TREE")}
    env.update(GIT_TERMINAL_PROMPT="0", LC_ALL="C")
    options = [word for option in _OPTIONS for word in ("-c", option)]

    def git(*arguments: str) -> Result:
        return process.run(["git", *options, *arguments], cwd=folder, env=env, on_line=log)

    def first_that_works(what: str, *ways: tuple[str, ...]) -> None:
        for pause in (0, *PAUSES):
            time.sleep(pause)
            for way in ways:
                result = git(*way)
                if not result.code:
                    return
        step = "Check the network and the recipe's source; the same command continues."
        raise SourceFailed(redact(f"Cannot {what} of {source.url}:\n{result.tail(5)}\n{step}"))

    folder.mkdir(parents=True, exist_ok=True)
    for lock in list((folder / ".git").rglob("*.lock")):
        lock.unlink()
    first_that_works("start a copy", ("init", "--quiet"))
    git("config", "remote.origin.url", source.url)  # Relative submodule URLs start from it.
    pinned = f"{source.commit}^{{commit}}"
    if git("cat-file", "-e", pinned).code:
        names = [source.commit, *([f"refs/tags/{source.tag}"] if source.tag else [])]
        first_that_works(
            f"fetch commit {source.commit}", *(("fetch", "--depth=1", "origin", n) for n in names)
        )
    if git("cat-file", "-e", pinned).code:
        found = git("rev-parse", "FETCH_HEAD^{commit}").output.strip()
        raise SourceFailed(
            f"The tag {source.tag} is at {found}, not at the pinned commit {source.commit}, which the server "
            "does not offer. If you trust the new commit, pin it with --set source.commit=ID."
        )
    first_that_works("check out the commit", ("checkout", "--quiet", "--force", "--detach", source.commit))
    update = ("submodule", "update", "--init", "--recursive", "--force", "--jobs=4")
    shallow = git(*update, "--depth=1")
    if "unadvertised object" in shallow.output:  # This server gives a commit only with its whole branch.
        git("submodule", "foreach", "--recursive", f"git fetch --unshallow origin '{_BRANCHES}' || true")
        first_that_works("fetch the submodules", update)
    elif shallow.code:
        first_that_works("fetch the submodules", (*update, "--depth=1"))
