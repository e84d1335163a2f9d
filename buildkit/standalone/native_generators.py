"""An emulated container's `sitecustomize`: it hands code generators and auditwheel to the native Python.

They are pure Python, and their output does not depend on the machine. Python 3.6 syntax and the standard
library only.
"""

import os
import re
import sys

NATIVE = "/buildkit/native/bin/python"
LIBRARY = "/buildkit/native/lib/python{}.{}".format(*sys.version_info)
PURE = re.compile(
    rb"\0-m\0?(torchgen\.|tools\.(codegen|pyi|autograd)\.)|\0[^\0]*tools/setup_helpers/generate_code\.py\0"
    # An auditwheel that has to be told the platform knows only those of the machine that it runs on.
    rb"|\0[^\0]*/auditwheel\0repair\0(?!--plat\0|--help\0)"
)

with open("/proc/self/cmdline", "rb") as file:
    command = file.read()
if PURE.match(command, command.index(b"\0")) and os.path.isdir(LIBRARY):
    packages = os.pathsep.join(path for path in sys.path if path.endswith("-packages"))
    arguments = [os.fsdecode(word) for word in command.split(b"\0")[1:-1]]
    os.execve(NATIVE, [NATIVE, *arguments], dict(os.environ, PYTHONPATH=packages))
