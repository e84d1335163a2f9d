"""The only code that starts processes: argument lists, streamed output, whole trees stopped."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import tempfile
import threading
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Callable, Iterable, Iterator, Mapping, Sequence, cast

import psutil

from buildkit.errors import NotReady
from buildkit.system.redaction import hide

OnLine = Callable[[str], None]
KEPT_LINES = 400
LONGEST_LINE = 1 << 20
GRACE_SECONDS = 10
MARK = "TORCH_BUILDKIT_RUN"
#: What would make a log no text. Tabs, line ends and the escapes of colours stay.
_CONTROLS = re.compile("[\0-\x08\x0e-\x1a\x1c-\x1f]")
_mark = ContextVar("mark", default="")
_watchers: list[OnLine] = []


@dataclass(frozen=True)
class Completed:
    """How a command ended. `output` is the end of what it printed, for people: secrets are hidden in it.

    `stdout` is for parsing, and is filled only by `capture_stdout`. It is whole, and holds no warnings.
    """

    code: int
    output: str
    stdout: str = ""
    timed_out: bool = False

    def tail(self, lines: int = 10) -> str:
        return "\n".join("  " + line[:400] for line in self.output.splitlines()[-lines:])


def run(
    argv: Sequence[str],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    on_line: OnLine | None = None,
    timeout: float | None = None,
    capture_stdout: bool = False,
) -> Completed:
    """Run a command to its end. An exception, from `on_line` or Ctrl-C, stops it with all that it started.

    `on_line` gets each line as it was printed, so whoever shows or stores it must hide secrets.
    """
    if _watchers and not on_line:
        on_line = _watchers[-1]
        on_line(announcement(argv))
    child = _start(
        argv,
        cwd,
        {**(os.environ if env is None else env), MARK: _mark.get()},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE if capture_stdout else subprocess.STDOUT,
        start_new_session=True,
    )
    expired = threading.Event()

    def expire() -> None:
        expired.set()
        _stop_tree(child.pid)

    timer = threading.Timer(timeout or 0, expire)
    timer.daemon = True
    kept: deque[str] = deque(maxlen=KEPT_LINES)
    messages = child.stderr or child.stdout
    assert messages and child.stdout
    with child, ThreadPoolExecutor(1) as reader:
        try:
            captured = reader.submit(child.stdout.read) if capture_stdout else None
            if timeout:
                timer.start()
            while raw := messages.readline(LONGEST_LINE):
                line = _CONTROLS.sub("\ufffd", raw.decode(errors="replace").rstrip("\r\n"))
                kept.append(line)
                if on_line:
                    on_line(line)
            stdout = captured.result().decode(errors="surrogateescape") if captured else ""
            child.wait()
        except BaseException:
            _stop_tree(child.pid)
            raise
        finally:
            timer.cancel()
    return Completed(child.returncode, hide("\n".join(kept)), stdout, expired.is_set())


@contextmanager
def reading(argv: Sequence[str]) -> Iterator[BinaryIO]:
    """Give the block a command's standard output as a stream. If it fails, that is the error."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "start_new_session": True}
    with tempfile.TemporaryFile() as messages, _start(
        argv, None, os.environ, stderr=messages, **pipes
    ) as child:
        try:
            yield cast(BinaryIO, child.stdout)
        finally:
            with suppress(subprocess.TimeoutExpired):
                child.wait(1)
            if child.returncode is None:
                _stop_tree(child.pid)
            elif child.returncode:
                messages.seek(0)
                said = Completed(child.returncode, hide(messages.read(LONGEST_LINE).decode(errors="replace")))
                raise NotReady(f"`{announcement(argv)[2:]}` ended with code {said.code}:\n{said.tail()}")


def attach(argv: Sequence[str], *, cwd: Path | None = None, env: Mapping[str, str] | None = None) -> int:
    """Run a command on the user's own terminal or pipes. Returns its exit code, as a shell would give it."""
    with _start(argv, cwd, os.environ if env is None else env) as child:
        try:
            while child.poll() is None:
                with suppress(KeyboardInterrupt):  # The command got the same Ctrl-C, and decides.
                    child.wait()
        except BaseException:
            _stop_tree(child.pid)
            raise
    return child.returncode if child.returncode >= 0 else 128 - child.returncode


def _start(
    argv: Sequence[str], cwd: Path | None, env: Mapping[str, str], **options: Any
) -> subprocess.Popen[bytes]:
    program = shutil.which(argv[0], path=env.get("PATH")) or argv[0]
    try:
        return subprocess.Popen([program, *argv[1:]], cwd=cwd, env=env, **options)
    except OSError as error:
        raise NotReady(f"Cannot run {argv[0]}: {error.strerror}. Install it, or put it on PATH.") from None


def announcement(argv: Sequence[str]) -> str:
    """A command as a log shows it. Of a script among its words, that is the first line."""
    words = (word.partition("\n")[0] + "..." if "\n" in word else word for word in map(hide, argv))
    return f"$ {shlex.join(words)}"


@contextmanager
def watching(on_line: OnLine) -> Iterator[None]:
    """Hand on each command of this block, and its output, unless whoever runs it reads them already."""
    _watchers.append(on_line)
    try:
        yield
    finally:
        _watchers.pop()


def current_mark() -> str:
    return _mark.get()


@contextmanager
def marking(mark: str) -> Iterator[None]:
    """Give every process started in this block a mark, which its own children inherit."""
    token = _mark.set(mark)
    try:
        yield
    finally:
        _mark.reset(token)


def stop_marked(mark: str) -> int:
    """Stop the processes with this mark, which outlive a run that was killed. Returns how many."""
    ours = {os.getpid(), *(parent.pid for parent in psutil.Process().parents())}
    marked = [
        process
        for process in psutil.process_iter(["environ"])
        if process.pid not in ours
        and (environ := process.info["environ"] or {}).get(MARK) == mark
        and "_PODMAN_PAUSE" not in environ  # Rootless Podman starts it once, for all of a user's containers.
    ]
    _stop(marked)
    return len(marked)


def _stop_tree(pid: int) -> None:
    tree = []
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        tree = [root, *root.children(recursive=True)]
    if hasattr(os, "getsid"):  # Orphans have left the tree, but not the session.
        for process in psutil.process_iter():
            with suppress(OSError):
                if os.getsid(process.pid) == pid and process not in tree:
                    tree.append(process)
    _stop(tree)


def _stop(processes: Iterable[psutil.Process]) -> None:
    """Ask first, so that ninja and compilers remove half-written outputs; then insist."""
    alive = list(processes)
    for process in alive:
        with suppress(psutil.Error):
            process.terminate()
    for _ in range(GRACE_SECONDS * 20):
        alive = [process for process in alive if _running(process)]
        if not alive:
            return
        time.sleep(0.05)
    for process in alive:
        with suppress(psutil.Error):
            process.kill()


def _running(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
