"""A git repository at one commit, with its submodules."""

from __future__ import annotations

import os
import re
import time
from dataclasses import replace
from pathlib import Path

from buildkit.diagnosis import finding
from buildkit.errors import NotReady, SourceFailed
from buildkit.recipe.model import GitSource
from buildkit.system import process
from buildkit.system.files import read_if_there, remove_tree
from buildkit.system.process import Completed, OnLine
from buildkit.system.redaction import without_login
from buildkit.workdir.results import Origin

#: Seconds to wait before each further try.
PAUSES = (1, 4)
#: An older git, such as JetPack 4's and 5's, refuses `fetch --filter` in a new repository.
FILTER_FROM = (2, 28)
_BRANCHES = "+refs/heads/*:refs/remotes/origin/*"
#: Unlike --unshallow, it also works in a repository that is not shallow.
_WHOLE_HISTORY = "--depth=2147483647"
_CUT_CLONE = re.compile(r"Unable to find current revision in submodule path '(.+)'")
#: The server was reached, and its answer is no.
_NOT_OFFERED = re.compile(r"(?:not our ref|unadvertised object|no such remote ref) ([0-9a-f]{40})")
_OPTIONS = ("core.longpaths=true", "core.autocrlf=false", "http.lowSpeedLimit=1000", "http.lowSpeedTime=60")
#: A git hook that starts the tool sets these for its own repository.
_OF_ANOTHER_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")


class CommitNotOffered(SourceFailed):
    """The server does not have a commit, or keeps it to itself."""


def git_environment() -> dict[str, str]:
    env = {name: value for name, value in os.environ.items() if name not in _OF_ANOTHER_REPOSITORY}
    return {**env, "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}


class Clone:
    """A shallow clone in `folder`. Each method is safe to repeat on what an interrupted call left."""

    def __init__(self, source: GitSource, folder: Path, log: OnLine, offline: bool = False) -> None:
        self.source, self.folder, self.log, self.offline = source, folder, log, offline
        self._discarded: set[str] = set()
        folder.mkdir(parents=True, exist_ok=True)
        for lock in list((folder / ".git").rglob("*.lock")):
            lock.unlink()
        self._require("start a copy", ("init", "--quiet"))
        # Relative submodule URLs start from it.
        self._git("config", "remote.origin.url", without_login(source.url))

    def resolve(self) -> GitSource:
        """The source with the commit that its tag or branch has now or, offline, had when last asked."""
        source = self.source
        if source.commit:
            return source
        name = self._reference()
        kept = f"buildkit.{name}.commit"
        if self.offline:
            return replace(source, commit=self._require(f"look up {name}", ("config", kept)).strip())
        listed = self._require(f"look up {name}", ("ls-remote", "origin", name, f"{name}^{{}}"))
        commits = {found: commit for commit, found in map(str.split, listed.splitlines())}
        commit = commits.get(f"{name}^{{}}") or commits.get(name)
        if not commit:
            kind, other = ("tag", "branch") if source.tag else ("branch", "tag")
            raise SourceFailed(
                f"{without_login(source.url)} has no {kind} {source.tag or source.branch}. Correct "
                f"source.{kind}, or name a {other} with source.{other}."
            )
        self._git("config", kept, commit)
        return replace(source, commit=commit)

    def check_out(self) -> Origin:
        """Make the folder hold the commit and its submodules, and nothing else."""
        commit = self.source.commit
        self._fetch_commit()
        self._require("check out the commit", ("checkout", "--quiet", "--force", "--detach", commit))
        self._git("clean", "-ffdxq")
        self._git("submodule", "--quiet", "sync", "--recursive")
        update: tuple[str, ...] = ("submodule", "update", "--init", "--recursive", "--force", "--jobs=4")
        # git would fetch even a commit that it has, if no branch leads to it.
        update += ("--no-fetch",) if self.offline else ()
        shallow = self._git(*update, "--depth=1")
        while (cut := _CUT_CLONE.search(shallow.output)) and self._discard(cut[1]):
            shallow = self._git(*update, "--depth=1")
        if "unadvertised object" in shallow.output:  # This server gives a commit only with its whole branch.
            self._git(
                "submodule", "foreach", "--recursive", f"git fetch --unshallow origin '{_BRANCHES}' || true"
            )
            self._require("fetch the submodules", update)
        elif shallow.code:
            self._require("fetch the submodules", (*update, "--depth=1"))
        self._git("submodule", "--quiet", "foreach", "--recursive", "git clean -ffdxq")
        script = 'printf "%s %s\\n" "$sha1" "$displaypath"'
        rows = self._git("submodule", "--quiet", "foreach", "--recursive", script).stdout.splitlines()
        return Origin(
            f"commit:{commit}", None, commit_date(self.folder), {row[41:]: row[:40] for row in rows}
        )

    def submodule(self, path: str) -> GitSource | None:
        """The repository and commit of one submodule, if it is one. Only file names are fetched."""
        version = tuple(map(int, re.findall(r"\d+", self._git("--version").stdout)[:2]))
        self._fetch_commit(*(["--filter=blob:none"] if version >= FILTER_FROM else []))
        pin = re.match(r"160000 commit (\w{40})", self._git("ls-tree", self.source.commit, path).stdout)
        if not pin:
            return None
        self._require("read the submodules", ("checkout", self.source.commit, "--", ".gitmodules", path))
        self._require("read the submodules", ("submodule", "init", "--", path))  # Resolves a relative URL.
        url = (
            self._git("config", "--get-regexp", r"^submodule\..*\.url$").stdout.partition(".url ")[2].strip()
        )
        server = _server(without_login(self.source.url))
        return GitSource(
            url.replace(server, _server(self.source.url), 1) if url.startswith(server) else url, pin[1]
        )

    def _reference(self) -> str:
        return f"refs/tags/{self.source.tag}" if self.source.tag else f"refs/heads/{self.source.branch}"

    def _fetch_commit(self, *options: str) -> None:
        source = self.source
        present = ("cat-file", "-e", f"{source.commit}^{{commit}}")
        if not self._git(*present).code:
            return
        what, names = (
            f"fetch commit {source.commit}",
            [self._reference()] if source.tag or source.branch else [],
        )
        ways = [("fetch", "--depth=1", *options, "origin", name) for name in (source.commit, *names)]
        direct = self._git(*ways[0])
        # git before 2.26 gets only the tips of branches and tags from a server that is not set up for more.
        only_tips = "unadvertised object" in direct.output
        if direct.code and (names or not only_tips):
            self._require(what, *ways)
        found = self._git("rev-parse", "FETCH_HEAD^{commit}").stdout.strip()
        if only_tips and self._git(*present).code:
            self._require(what, ("fetch", _WHOLE_HISTORY, *options, "origin", _BRANCHES))
        if self._git(*present).code and not names:
            raise SourceFailed(
                f"No branch of {without_login(source.url)} has {source.commit}. Correct source.commit."
            )
        if self._git(*present).code:
            raise SourceFailed(
                f"The {'tag' if source.tag else 'branch'} {source.tag or source.branch} is at {found}, not "
                f"at the pinned commit {source.commit}, which the server does not offer. If you trust the "
                "new commit, pin it with --set source.commit=ID."
            )

    def _git(self, *arguments: str) -> Completed:
        """A login reaches git only through the environment, so that git writes it in no file."""
        url, env = self.source.url, git_environment()
        rewrites = {url: without_login(url), _server(url): _server(without_login(url))}
        given = [
            f"url.{_escaped(full)}.insteadOf={plain}" for full, plain in rewrites.items() if full != plain
        ]
        words = [
            env.get("GIT_CONFIG_PARAMETERS", ""),
            *("'" + one.replace("'", "%27") + "'" for one in given),
        ]
        env["GIT_CONFIG_PARAMETERS"] = " ".join(words).strip()
        if self.offline:
            env["GIT_ALLOW_PROTOCOL"] = "file"
        options = [word for option in _OPTIONS for word in ("-c", option)]
        self.log(process.announcement(["git", *arguments]))
        return process.run(
            ["git", *options, *arguments], cwd=self.folder, env=env, on_line=self.log, capture_stdout=True
        )

    def _require(self, what: str, *ways: tuple[str, ...]) -> str:
        """Try each way in turn, and all of them again after a pause. Returns what git printed."""
        for pause in (0, *(() if self.offline else PAUSES)):
            time.sleep(pause)
            for way in ways:
                result = self._git(*way)
                if not result.code:
                    return result.stdout
            if (refused := _NOT_OFFERED.search(result.output)) and refused[1] == self.source.commit:
                raise CommitNotOffered(
                    f"{without_login(self.source.url)} does not offer commit {refused[1]}. Correct "
                    "source.commit, or name the repository that has it with source.url."
                )
        failed = f"Cannot {what} of {without_login(self.source.url)}"
        if self.offline:
            raise NotReady(
                f"{failed} with --offline.", [finding("not-fetched", f"It is not in {self.folder}.")]
            )
        step = "Check the network and the recipe's source; the same command continues."
        raise SourceFailed(f"{failed}:\n{result.tail(5)}\n{step}")

    def _discard(self, submodule: str) -> bool:
        """Remove a submodule whose clone a hard kill cut short, if that has not been tried yet."""
        if submodule in self._discarded:
            return False
        self._discarded.add(submodule)
        link = read_if_there(self.folder / submodule / ".git").partition("gitdir: ")[2].strip()
        for path in (self.folder / submodule / link, self.folder / submodule):
            if self.folder.resolve() in path.resolve().parents:
                remove_tree(path.resolve())
        return True


def commit_date(checkout: Path) -> int | None:
    asking = ["git", "-c", "log.showSignature=false", "log", "-1", "--format=%ct"]
    date = process.run(asking, cwd=checkout, env=git_environment(), capture_stdout=True).stdout.strip()
    return int(date) if date.isdigit() else None


def _server(url: str) -> str:
    found = re.match(r"\w+://(.*@)?[^/]*/", url)
    return found[0] if found else url


def _escaped(url: str) -> str:
    """git splits a setting at its first `=`."""
    return url.replace("=", "%3D")
