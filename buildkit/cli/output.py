"""What every command shares: progress on standard error, results as text or JSON, and exit codes."""

from __future__ import annotations

import errno
import json
import os
import signal
import stat
import sys
import textwrap
import time
import traceback
from contextlib import contextmanager, suppress
from typing import Any, Iterable, Iterator, Sequence, TextIO

from buildkit.cli.progress import LiveLine
from buildkit.errors import BuildkitError, Finding, Interrupted, system_failure
from buildkit.events import Reporter
from buildkit.system import process
from buildkit.system.jsondata import to_data
from buildkit.system.redaction import hide, hide_all

SCHEMA = 1
#: What a shell reports for a program that SIGPIPE ended.
CLOSED_PIPE = 141


class Console(Reporter):
    """One command's output. `document` is what `--json` prints when the command ends, well or not."""

    def __init__(self, as_json: bool, document: dict[str, Any], verbose: bool = False) -> None:
        self.as_json, self.verbose = as_json, verbose
        self.document = {"schema": SCHEMA, **document}
        self.exit_code = 0
        #: The last line of a failure.
        self.next_step = ""
        #: The stage that is under way, and when it began.
        self._stage = ("", 0.0)
        self._live = LiveLine(lambda line: write(sys.stderr, line))

    def say(self, text: str) -> None:
        """Print part of the result, unless JSON takes its place."""
        self.close_bar()
        if not self.as_json:
            write(sys.stdout, hide(text))

    def stage(self, name: str, why: str) -> None:
        self._stage, self._live.seconds_left = (name, time.monotonic()), None
        self.note(f"==> {name}: {why}")

    def step(self, text: str) -> None:
        self.note(f"    {text}")
        self._live.begin(hide(text))

    def note(self, text: str) -> None:
        """Print a line of progress. It ends a step, after which the stage's own time shows again."""
        self._live.begin(*self._stage)
        self._print(text)

    def _print(self, text: str) -> None:
        with self._live.out_of_the_way():
            write(sys.stderr, hide(text))

    def output(self, line: str) -> None:
        if self.verbose:
            self._print(textwrap.indent(line, "    | ", lambda _: True))

    def time_left(self, seconds: int | None) -> None:
        self._live.seconds_left = seconds

    def progress(self, label: str, done: int, total: int) -> None:
        if done < total:
            self._live.count(hide(label), done, total)
        else:
            self._live.begin(*self._stage)

    def close_bar(self) -> None:
        self._stage = ("", 0.0)
        self._live.begin("")

    def show_error(self, error: BuildkitError) -> None:
        self.close_bar()
        self.note(f"error: {error}")
        for part in filter(None, [format_findings(error.findings), self.next_step]):
            self.note(f"\n{part}")
        self.next_step = ""

    def fail(self, error: BuildkitError) -> None:
        self.exit_code = error.exit_code
        self.document["error"] = error_data(error)
        self.document["findings"] = error.findings or self.document.get("findings", [])
        self.show_error(error)


def write(stream: TextIO | None, text: str) -> None:
    """Print a line. Work goes on when its terminal has closed, or when progress cannot be written."""
    if stream is not None:
        with _unless_gone(stream):
            print(text, file=stream, flush=True)


@contextmanager
def _unless_gone(stream: TextIO) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # Or Python would try again at its exit.
        if isinstance(error, BrokenPipeError) or (stream is sys.stdout and error.errno != errno.EIO):
            raise


def error_data(error: BuildkitError) -> dict[str, object]:
    return {"code": error.exit_code, "message": str(error)}


def format_table(rows: Sequence[Sequence[str]]) -> str:
    rows = [[hide(text) for text in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def format_findings(findings: Iterable[Finding]) -> str:
    def field(label: str, text: str) -> str:
        return f"  {label:<10}" + textwrap.indent(text.strip(), " " * 12).lstrip()

    return "\n\n".join(
        "\n".join(
            [
                finding.cause + ("" if finding.certain else " (candidate)"),
                field(f"line {finding.line}: " if finding.line else "evidence:", finding.evidence),
                field("fix:", finding.fix),
            ]
        )
        for finding in findings
    )


@contextmanager
def command(as_json: bool, verbose: bool = False, **document: Any) -> Iterator[Console]:
    """Run a command's body. This is the one place where errors become messages and exit codes."""
    console = Console(as_json, document, verbose)
    _handle_signals()
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    with _reported(console), process.watching(console.output):
        yield console
    with _reported(console):
        if console.as_json:
            write(sys.stdout, json.dumps(hide_all(to_data(console.document)), indent=2))
        if sys.stderr:
            with _unless_gone(sys.stderr):  # tqdm keeps quiet about what it could not write.
                sys.stderr.flush()
    if console.exit_code:
        raise SystemExit(console.exit_code)


@contextmanager
def _reported(console: Console) -> Iterator[None]:
    try:
        try:
            yield
        except BrokenPipeError:
            raise
        except BuildkitError as error:
            console.fail(error)
        except KeyboardInterrupt:
            console.fail(Interrupted("Interrupted. The same command continues."))
        except OSError as error:
            console.fail(system_failure(error))
        except Exception as error:
            console.note(traceback.format_exc())
            console.fail(BuildkitError(f"This is a bug in torch-buildkit: {error!r}. Please report it."))
        console.close_bar()
    except BrokenPipeError:  # Whoever read the output has gone, and the work was not finished.
        console.exit_code, console.as_json = CLOSED_PIPE, False


def _handle_signals() -> None:
    """SIGTERM and SIGHUP clean up as Ctrl-C does. With its output in a file, a command needs no terminal."""
    handlers: dict[str, Any] = dict.fromkeys(("SIGTERM", "SIGHUP"), signal.default_int_handler)
    for descriptor in (1, 2):
        with suppress(OSError):
            if stat.S_ISREG(os.fstat(descriptor).st_mode):
                handlers["SIGHUP"] = signal.SIG_IGN
    for name, handler in handlers.items():
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), handler)
