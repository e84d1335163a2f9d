"""Gives invoke the tool's commands, so that `invoke COMMAND` works in a checkout."""

from __future__ import annotations

import inspect
from typing import Any

from invoke.collection import Collection
from invoke.context import Context
from invoke.tasks import Task

from buildkit.cli import COMMANDS
from buildkit.cli.output import command
from buildkit.cli.usage import flags_of, function_of
from buildkit.errors import BadInput


def _task(name: str) -> Task[Any]:
    function, flags = function_of(name), flags_of(name).values()

    def body(context: Context, /, **values: Any) -> None:
        if context.config.run.dry:  # To ignore it would delete or build against the user's wish.
            with command(values.get("json", False)):
                raise BadInput(
                    "invoke's --dry or its setting run.dry is on. Turn it off; for a plan, use --dry-run."
                )
        function(**values)

    first = inspect.Parameter("context", inspect.Parameter.POSITIONAL_ONLY)
    signature = inspect.Signature([first, *inspect.signature(function).parameters.values()])
    vars(body)["__signature__"], body.__doc__ = signature, function.__doc__
    return Task(
        body,
        name=name,
        auto_shortflags=False,
        iterable=[flag.parameter for flag in flags if flag.repeats],
        help={flag.parameter: flag.help for flag in flags},
    )


namespace = Collection(*map(_task, COMMANDS))
