"""Compiling through sccache: its settings on the machine that builds, and what it reports back."""

from __future__ import annotations

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Sequence

from buildkit.engine.commands import Commands
from buildkit.system.files import STANDALONE
from buildkit.system.redaction import remember
from buildkit.workdir.results import CacheCounts

WARNING, COUNTS = "sccache-warning: ", "sccache-counts: "
#: Where sccache takes the credentials of a shared cache from.
CREDENTIALS = ("AWS_", "SCCACHE_")


def wrap(commands: Commands, config: Path, command: Sequence[str]) -> tuple[Sequence[str], Commands]:
    """Return the command to run instead, and the way to run it. `config` is sccache's own file."""
    workspace, path = commands.workspace, commands.machine.path
    runner, settings = workspace.temp / "with_sccache.py", workspace.temp / "sccache.toml"
    shutil.copyfile(STANDALONE / runner.name, runner)
    settings.touch(mode=0o600)  # It may hold tokens.
    shutil.copyfile(config, settings)
    env = {
        "SCCACHE_CONF": path(settings),
        "SCCACHE_DIR": path(workspace.cache.sccache),
        "SCCACHE_CACHE_SIZE": "25G",
        "SCCACHE_BASEDIRS": path(workspace.root),
        # A server at the usual port has other settings, and may see other files under these names.
        "SCCACHE_SERVER_PORT": str(20000 + int(workspace.id, 16) % 10000),
        "SCCACHE_IDLE_TIMEOUT": "0",
        "SCCACHE_IGNORE_SERVER_IO_ERROR": "1",
    }
    given = {name: value for name, value in os.environ.items() if name.startswith(CREDENTIALS)}
    given = {name: value for name, value in given.items() if name not in (*env, "SCCACHE_SERVER_UDS")}
    remember(given)
    return ["python", path(runner), *commands.resolve(command)], commands.with_secrets(given).with_env(**env)


def counts(line: str) -> CacheCounts | None:
    """Read the counts that the runner printed. Each step of nvcc counts as one compile."""
    with suppress(ValueError, KeyError):
        stats = json.loads(line[len(COUNTS) :])["stats"]
        hits, misses = (sum(stats[f"cache_{name}"]["counts"].values()) for name in ("hits", "misses"))
        if hits or misses:
            return CacheCounts(hits, misses, sum(stats["dist_compiles"].values()), stats["dist_errors"])
    return None
