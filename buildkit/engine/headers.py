"""The headers and libraries outside the work folder that compiled work was made from, by content.

ninja goes by dates, and a system's packages keep their files' old dates when they are upgraded.
"""

from __future__ import annotations

import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Collection, Iterator

from buildkit.engine.commands import Commands
from buildkit.source.listing import FILE, Entry, Listing, as_listing, differences, read_entry
from buildkit.source.tree import name_some
from buildkit.system import marks
from buildkit.system.files import write_text
from buildkit.workdir.ninja import Reported, read_edges


class Headers:
    """Those of one folder in which ninja runs."""

    def __init__(self, build: Path, commands: Commands, image: str | None) -> None:
        self._build, self._commands, self._image = build, commands, image
        self._file = build / "buildkit-headers.json"
        self._known: Listing = {}
        #: The image that `_known` speaks of, and when it was last brought up to date.
        self._known_image, self._since = image, 0
        with suppress(OSError, ValueError, TypeError, AttributeError):
            self._known_image, self._since, known = json.loads(self._file.read_bytes())
            self._known = as_listing(known)

    def change(self) -> str | None:
        """Say what has changed since `discard_stale`, if anything."""
        if self._known_image != self._image:
            return "the image changed"
        changed = differences(self._known, self._read(self._known))
        return f"{name_some(changed)} changed" if changed else None

    def discard_stale(self) -> bool:
        """Delete what was made from a file that is not the same now. Return whether there was any."""
        started, reported = time.time_ns(), Reported(self._build)
        linked = {edge.outputs[0]: edge.inputs for edge in read_edges(self._build) if "_LINKER" in edge.rule}
        used = {
            *reported.files,
            *(name for names in linked.values() for name in names if os.path.isabs(name)),
        }
        now = self._read(list(filter(self._is_outside, used)))
        changed = {name for name in differences(self._known, now) if name in self._known}
        if self._known_image != self._image:
            changed.update(now.keys() - self._known.keys())
        # Of a file that is seen for the first time, only the system can tell when it last changed.
        unsure = {
            name: entry.changed or started
            for name, entry in now.items()
            if name not in self._known and entry.size and self._since < (entry.changed or started) <= started
        }
        stale: dict[str, list[str]] = {}
        for output, read in (*reported.readers(changed | set(unsure)), *linked.items()):
            made = os.stat(self._build / output).st_mtime_ns if (self._build / output).is_file() else None
            if made and (why := [name for name in read if name in changed or unsure.get(name, 0) > made]):
                stale[output] = why
        if stale:
            names = name_some(sorted({name for why in stale.values() for name in why}))
            self._commands.note(f"discarding {len(stale)} compiled files, because {names} changed")
        for output in stale:
            marks.remove(self._build / output)
        self._known, self._known_image, self._since = now, self._image, started
        write_text(self._file, json.dumps([self._image, started, now]))
        return bool(stale)

    def _is_outside(self, name: str) -> bool:
        return not self._commands.host_path(self._build, name)

    def _read(self, names: Collection[str]) -> Listing:
        machine, place = self._commands.machine, self._commands.machine.path(self._build)
        paths = {name: os.path.join(place, name) for name in names}
        in_image = [name for name in names if not machine.shares(paths[name])]
        kept = self._known if self._known_image == self._image else {}
        found = {
            **{name: kept.get(name) for name in in_image},
            **dict(self._hash_in_image([name for name in in_image if name not in kept])),
        }
        for name in paths.keys() - found.keys():
            found[name] = read_entry(paths[name], self._known.get(name), follow=True)
        return {name: entry for name, entry in found.items() if entry}

    def _hash_in_image(self, names: list[str]) -> Iterator[tuple[str, Entry]]:
        if names:
            machine, listed = self._commands.machine, self._commands.workspace.temp / "headers"
            listed.write_bytes(os.fsencode("\0".join(names)))
            hashing = ["xargs", "--null", "--arg-file", machine.path(listed), "sha256sum", "--"]
            for line in machine.run(hashing, cwd=self._build, capture_stdout=True).stdout.splitlines():
                yield line[66:], Entry(FILE + line[:64])
