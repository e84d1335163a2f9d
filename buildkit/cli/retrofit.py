"""`retrofit`: give an existing CUDA build kernel tracing."""

from __future__ import annotations

import shlex
from pathlib import Path

from buildkit import retrofit as library
from buildkit.cli.options import help_for, path_from
from buildkit.cli.output import command
from buildkit.errors import Broken, Unproven

HELP = help_for(
    *("require_gpu", "verbose", "json"),
    wheel="The PyTorch wheel to retrofit.",
    env="The install to retrofit: an interpreter, a virtual environment or a site-packages folder.",
    platform="Make the companion for another machine: linux_x86_64, linux_aarch64, jetson or win_amd64.",
    cupti="A CUPTI library, or a CUDA toolkit, to carry and to prefer to all others.",
    out="Where the companion goes. Default: dist.",
    force="Make a companion that also takes over in a build that has CUPTI, or no CUDA.",
    dry_run="Read the target, print the plan, and change nothing.",
)
NOT_NEEDED = "This PyTorch already has CUPTI. If kernels are missing, `verify` names the cause."


def retrofit(
    wheel: str | None = None,
    env: str | None = None,
    platform: str | None = None,
    cupti: str | None = None,
    out: str = "dist",
    force: bool = False,
    dry_run: bool = False,
    require_gpu: bool = False,
    verbose: bool = False,
    json: bool = False,
) -> None:
    """Give an existing CUDA build kernel tracing, with a small companion wheel.

    With no target, it is for the torch of the `python` on PATH. The target itself is never changed.

    Example: torch-buildkit retrofit --env .venv
    """
    with command(json, verbose, wheel=None, results=[]) as console:
        made = library.retrofit(
            path_from(wheel, "--wheel"),
            env,
            platform=platform,
            cupti=path_from(cupti, "--cupti"),
            out=path_from(out, "--out") or Path(),
            force=force,
            dry_run=dry_run,
            reporter=console,
        )
        console.document["needed"] = made is not None
        if made is None:
            console.say(NOT_NEEDED)
            return
        console.document["plan"] = {"wheel": made.wheel.name, "platform": made.platform, "cupti": made.cupti}
        console.say(f"{'Would write' if dry_run else 'Wrote'} {made.wheel}")
        console.say(f"  CUPTI    {', '.join(made.cupti) or 'that of JetPack, on the board'}")
        if dry_run:
            return
        result = made.result
        console.document.update(wheel=str(made.wheel.absolute()), results=[result] if result else [])
        reason = result.reason if result else "no PyTorch was named"
        console.say(f"{result.verdict if result else 'unproven'}: {reason}")
        where = "" if made.situation.interpreter else ", where the PyTorch is and with a copy of the wheel"
        console.say(f"To turn tracing on{where}:\n  {_install_command(made)}")
        if made.situation.platform == "jetson":
            console.say("A Jetson lets only root trace, so run your program with `sudo -E`.")
        if result and result.verdict == "broken":
            raise Broken("The companion was made, but it did not trace GPU kernels here.", result.findings)
        if require_gpu and not (result and result.verdict == "traced"):
            raise Unproven(f"No kernel was traced: {reason}. Install it where the GPU is, and run `verify`.")


def _install_command(made: library.Companion) -> str:
    """Return pip's command, as the shells of the target's system read it."""
    python, options = made.situation.interpreter, "-m pip install --force-reinstall"
    if made.platform.startswith("win"):
        # PowerShell would not run a program whose name is in quotes.
        return f'{python if python and " " not in python else "python"} {options} "{made.wheel}"'
    # A distribution's own Python refuses pip otherwise. The companion replaces none of its files.
    allow = "PIP_BREAK_SYSTEM_PACKAGES=1 " if made.situation.environment == "system" else ""
    return f"{allow}{shlex.quote(python or 'python3')} {options} {shlex.quote(made.wheel.as_posix())}"
