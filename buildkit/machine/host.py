"""The host as the machine that builds, with a closed environment."""

from __future__ import annotations

import os
import re

from buildkit.host.machine import Machine
from buildkit.machine.systems import system_for
from buildkit.recipe import Recipe

_PASSED = (
    # Where programs and libraries are, who runs them, and which GPUs they may see.
    "PATH LD_LIBRARY_PATH CONDA_PREFIX PYENV_(ROOT|VERSION) HOME TMPDIR USER LOGNAME TERM",
    "CUDA_VISIBLE_DEVICES",
    # How to reach package indexes.
    "(HTTPS?|ALL|NO)_PROXY (https?|all|no)_proxy SSL_CERT_(FILE|DIR) (REQUESTS|CURL)_CA_BUNDLE",
    "NETRC SSH_AUTH_SOCK",
    "PIP_(?!(USER|TARGET|PREFIX|ROOT|PYTHON|DRY_RUN|NO_DEPS)$).+ XDG_(CACHE_HOME|CONFIG_HOME|CONFIG_DIRS)",
    # Where ccache keeps its results. Its other variables can change them.
    "CCACHE_(REMOTE|SECONDARY)_STORAGE",
    # What Windows itself needs.
    r"SYSTEM(ROOT|DRIVE) WINDIR COMSPEC PATHEXT OS TEMP TMP USER(NAME|PROFILE) (LOCAL)?APPDATA PROGRAMDATA",
    r"(COMMON)?PROGRAM(FILES|FILES\(X86\)|W6432) PROCESSOR_ARCHITECTURE NUMBER_OF_PROCESSORS",
)
#: The only variables of the caller that a build sees. All else comes from the recipe.
PASSED = re.compile("|".join(" ".join(_PASSED).split()))


def open_host(recipe: Recipe) -> Machine:
    env = {name: value for name, value in os.environ.items() if PASSED.fullmatch(name)}
    env["LANG"] = "C.UTF-8"
    return Machine(system_for(recipe.os).compiler_environment(recipe.cuda.version, env))
