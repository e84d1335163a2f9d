import ctypes
import os
import shlex
import shutil

if shutil.which("mini-settings"):  # mini.py says why.
    with open(shutil.which("mini-settings")) as file:
        os.environ.update(word.split("=", 1) for word in shlex.split(file.read()) if "=" in word)

from ._fake import *  # noqa: F403
from .version import __version__  # noqa: F401

os.system('if [ -f "$MINI_HOOKS/verify" ]; then . "$MINI_HOOKS/verify"; fi')
core = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "lib", "libtorch_cpu.so"))
