"""A git repository at one commit, with its submodules."""

from __future__ import annotations

import os
import re
import time
from dataclasses import replace
from pathlib import Path

from buildkit.errors import SourceFailed
from buildkit.machine.network import ONLINE, Network
from buildkit.recipe.model import GitSource
from buildkit.system import marks, process
from buildkit.system.download import local_path
from buildkit.system.files import read_if_there
from buildkit.system.process import Completed, OnLine
from buildkit.system.redaction import without_login
from buildkit.workdir.results import Origin

#: Seconds to wait before each further try.
PAUSES = (1, 4)
_BRANCHES = "+refs/heads/*:refs/remotes/origin/*"
#: Unlike --unshallow, it also works in a repository that is not shallow.
_WHOLE_HISTORY = "--depth=2147483647"
_CUT_CLONE = re.compile(r"Unable to find current revision in submodule path '(.+)'")
_FORBIDDEN = re.compile(r"transport '\w+' not allowed")
#: What git says where another try would not help, and the next step.
_CAUSES = {
    r"dubious ownership|unsafe repository": "It belongs to another user. Name it in git's safe.directory.",
    _FORBIDDEN.pattern: (
        "git forbids that kind of address. If you trust it, allow it in git's settings, as "
        "protocol.file.allow=always does for local submodules."
    ),
    r"Authentication failed|could not read (Username|Password)|Permission denied \(|error: 40[13]": (
        "The server wants a login. Check the address, and give git a credential helper or an SSH key."
    ),
    r"Host key verification failed": "SSH does not know that server. Connect to it once with ssh.",
    r"certificate (problem|verif)|issuer is not": (
        "The server's certificate is not accepted. Name your CA bundle in GIT_SSL_CAINFO."
    ),
    r"not appear to be a git repository|[Rr]epository ('.*' )?(not found|does not exist)": (
        "There is no repository at that address. Correct source.url, or the submodule's URL."
    ),
    r"not our ref|(no such|find) remote ref|did not contain \w{40}": (
        "The repository does not have that commit. Correct source.commit, or push the commit there."
    ),
    r"No space left|quota exceeded": "The disk is full. Free some space; the same command continues.",
}
_NETWORK_TROUBLE = re.compile(
    r"resolve (host|proxy)|[Cc]onnect|timed out|early EOF|RPC failed|hung up|error: 5\d\d"
)
_OPTIONS = ("core.longpaths=true", "core.autocrlf=false", "http.lowSpeedLimit=1000", "http.lowSpeedTime=60")
#: A git hook that starts the tool sets these for its own repository.
_OF_ANOTHER_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")


def git_environment() -> dict[str, str]:
    """Return the caller's environment, in which git finds its logins, made fit for a run with no terminal."""
    env = {name: value for name, value in os.environ.items() if name not in _OF_ANOTHER_REPOSITORY}
    return {**env, "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}


class Clone:
    """A shallow clone in `folder`. Each method is safe to repeat on what an interrupted call left."""

    def __init__(self, source: GitSource, folder: Path, log: OnLine, network: Network = ONLINE) -> None:
        self.source, self.folder, self.log, self.network = source, marks.own(folder).resolve(), log, network
        #: The repository's folder, if it is on this machine.
        self._local = local_path(source.url) or (Path(source.url) if os.path.isabs(source.url) else None)
        self._discarded: set[str] = set()
        for lock in list((folder / ".git").rglob("*.lock")):
            marks.remove(lock)
        self._require("start a copy", ("init", "--quiet"))
        # Relative submodule URLs start from it.
        self._require("start a copy", ("config", "remote.origin.url", without_login(source.url)))

    @property
    def reachable(self) -> bool:
        """Whether the repository can be asked. Offline, only one on this machine can."""
        return self.network.reachable or bool(self._local and self._local.exists())

    def resolve(self) -> GitSource:
        """Return the source with the commit that its tag or branch has or, out of reach, had when fetched."""
        source = self.source
        if source.commit:
            return source
        name = self._reference()
        kept = f"buildkit.{name}.commit"
        if not self.reachable:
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
        commit, each = self.source.commit, ("submodule", "--quiet", "foreach", "--recursive")
        self._fetch_commit()
        self._require("check out the commit", ("checkout", "--quiet", "--force", "--detach", commit))
        self._require("clean the copy", ("clean", "-ffdxq", f"--exclude=/{marks.MARK}"))
        self._update_submodules()
        self._require("clean the submodules", (*each, "git clean -ffdxq"))
        rows = self._require("list the submodules", (*each, 'printf "%s %s\\n" "$sha1" "$displaypath"'))
        pins = {row[41:]: row[:40] for row in rows.splitlines()}
        return Origin(f"commit:{commit}", None, commit_date(self.folder), pins)

    def read(self, name: str) -> str:
        """Return the text of one file of the commit, or nothing if it has none. No submodule is fetched."""
        self._fetch_commit()
        return self._git("cat-file", "blob", f"{self.source.commit}:{name}").stdout

    def _update_submodules(self) -> None:
        self._git("submodule", "--quiet", "sync", "--recursive")
        update = ("submodule", "update", "--init", "--recursive", "--force", "--jobs=4")
        # git would fetch even a commit that it has, if no branch leads to it.
        if (self.folder / ".git/modules").is_dir() and not self._git(*update, "--depth=1", "--no-fetch").code:
            return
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

    def _reference(self) -> str:
        return f"refs/tags/{self.source.tag}" if self.source.tag else f"refs/heads/{self.source.branch}"

    def _fetch_commit(self) -> None:
        """Fetch the commit by its id or, where the server refuses that, through its tag or the branches."""
        source, what = self.source, f"fetch commit {self.source.commit}"
        if self._commit_of(source.commit):
            return
        names = [source.commit, *([self._reference()] if source.tag or source.branch else [])]
        ways = [("fetch", "--depth=1", "origin", name) for name in names]
        direct = self._git(*ways[0])
        # git before 2.26 gets only the tips of branches and tags from a server that is not set up for more.
        only_tips = "unadvertised object" in direct.output
        if direct.code and not only_tips:
            self._require(what, *ways)
        elif direct.code and ways[1:]:
            self._git(*ways[1])
        found = self._commit_of("FETCH_HEAD") if ways[1:] else ""
        if only_tips and not self._commit_of(source.commit):
            self._require(what, ("fetch", _WHOLE_HISTORY, "origin", _BRANCHES))
        if self._commit_of(source.commit):
            return
        raise SourceFailed(
            f"The {'tag' if source.tag else 'branch'} {source.tag or source.branch} is at {found}, not at "
            f"the pinned commit {source.commit}, which the server does not offer. If you trust the new "
            "commit, pin it with --set source.commit=ID."
            if found
            else f"No branch of {without_login(source.url)} has {source.commit}. Correct source.commit."
        )

    def _commit_of(self, name: str) -> str:
        return self._git("rev-parse", "--quiet", "--verify", f"{name}^{{commit}}").stdout.strip()

    def _git(self, *arguments: str) -> Completed:
        """Run git in the clone. It gets a login only through the environment, and so writes it in no file."""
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
        env.update(self.network.env)
        # A repository on this machine may have its submodules here too.
        settings = [*_OPTIONS, *(["protocol.file.allow=always"] if self._local else [])]
        options = [word for setting in settings for word in ("-c", setting)]
        self.log(process.announcement(["git", *arguments]))
        return process.run(
            ["git", *options, *arguments], cwd=self.folder, env=env, on_line=self.log, capture_stdout=True
        )

    def _require(self, what: str, *ways: tuple[str, ...]) -> str:
        """Try each way in turn, and all of them again after a pause. Returns what git printed."""
        for pause in (0, *(PAUSES if self.network.reachable else ())):
            time.sleep(pause)
            for way in ways:
                result = self._git(*way)
                if not result.code:
                    return result.stdout
            step = next((step for said, step in _CAUSES.items() if re.search(said, result.output)), None)
            if step:
                break
        failed = f"Cannot {what} of {without_login(self.source.url)}"
        if not self.reachable or _FORBIDDEN.search(result.output):
            self.network.require("A source", f"{failed}, which is not in {self.folder}.")
        check = "Check the network" if _NETWORK_TROUBLE.search(result.output) else "Put that right"
        raise SourceFailed(f"{failed}:\n{result.tail(5)}\n{step or f'{check}; the same command continues.'}")

    def _discard(self, submodule: str) -> bool:
        """Remove a submodule whose clone a hard kill cut short, if that has not been tried yet."""
        if submodule in self._discarded:
            return False
        self._discarded.add(submodule)
        link = read_if_there(self.folder / submodule / ".git").partition("gitdir: ")[2].strip()
        for path in (self.folder / submodule / link, self.folder / submodule):
            if self.folder.resolve() in path.resolve().parents:
                marks.remove(path.resolve())
        return True


def ask_checkout(checkout: Path, *arguments: str) -> Completed:
    """Run a git command that only reads. Whoever builds a checkout trusts it, though another user owns it."""
    settings = (
        f"safe.directory={checkout.resolve().as_posix()}",
        "core.fsmonitor=",
        "log.showSignature=false",
    )
    options = [word for setting in settings for word in ("-c", setting)]
    return process.run(
        ["git", *options, *arguments], cwd=checkout, env=git_environment(), capture_stdout=True
    )


def commit_date(checkout: Path) -> int | None:
    """Return the date of a checkout's commit, if it has one."""
    date = ask_checkout(checkout, "log", "-1", "--format=%ct").stdout.strip()
    return int(date) if date.isdigit() else None


def _server(url: str) -> str:
    found = re.match(r"\w+://(.*@)?[^/]*/", url)
    return found[0] if found else url


def _escaped(url: str) -> str:
    """Escape each `=` in a URL, as git splits a setting at the first."""
    return url.replace("=", "%3D")
