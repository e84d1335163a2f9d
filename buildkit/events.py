"""How the library tells a front end what it is doing. The library itself never prints."""

from __future__ import annotations


class Reporter:
    """Ignores everything; a front end overrides what it shows."""

    def stage(self, name: str, why: str) -> None:
        """A stage starts, or is skipped, for the given reason."""

    def step(self, text: str) -> None:
        """A part of a stage that may take long begins. It lasts until the next step, note or stage."""

    def note(self, text: str) -> None:
        """Something that the user should read."""

    def progress(self, label: str, done: int, total: int) -> None:
        """A long step has come this far. It may be called very often."""

    def time_left(self, seconds: int | None) -> None:
        """The forecast for the long step that is under way, if there is one."""

    def output(self, line: str) -> None:
        """A command that is about to run, after `$ `, or a line that it printed."""


SILENT = Reporter()
