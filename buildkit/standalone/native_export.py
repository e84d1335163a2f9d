"""Copies the x86-64 compilers out of their image, with the libraries that they load.

It runs in that image: Python 3.6 syntax and the standard library only.
"""

import glob
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from typing import Any, Dict, List, Optional


def ask(*argv: str) -> str:
    return subprocess.run(argv, stdout=subprocess.PIPE, universal_newlines=True).stdout.strip()


def cross_parts(triplet: str, major: str) -> Dict[str, Optional[str]]:
    """A compiler of another major version is taken too; the trial then shows that it differs."""
    drivers = [
        *glob.glob("/usr/bin/{}-g++-{}".format(triplet, major)),
        *glob.glob("/usr/bin/" + triplet + "-g++*"),
    ]
    if not drivers:
        return {}
    parts = {
        name: shutil.which(ask(drivers[0], "-print-prog-name=" + name))
        for name in ("cc1", "cc1plus", "as", "ld")
    }
    return dict(parts, **{"liblto_plugin.so": ask(drivers[0], "-print-file-name=liblto_plugin.so")})


def export(request: Dict[str, Any]) -> List[str]:
    folder = request["folder"]
    found = cross_parts(request["triplet"], request["gcc"])
    if request["second_gcc"]:
        found["cc1plus-cxx"] = cross_parts(request["triplet"], request["second_gcc"]).get("cc1plus")
    found.update({name: shutil.which(name) for name in request["programs"]}, python=sys.executable)
    for top in ("/usr/lib/nvidia-cuda-toolkit", "/usr/local", "/unpack"):
        for inner, _, names in os.walk(top):
            found.update({name: os.path.join(inner, name) for name in names if name in request["programs"]})
    files = {name: path for name, path in found.items() if path and os.path.isfile(path)}
    # Python finds its library beside the folder that holds it.
    library = sysconfig.get_path("stdlib")
    shutil.copytree(
        library,
        os.path.join(folder, "lib", os.path.basename(library)),
        ignore=shutil.ignore_patterns("sitecustomize.py", "config-*", "test"),
        ignore_dangling_symlinks=True,
    )
    os.makedirs(os.path.join(folder, "bin"))
    for name, path in files.items():
        shutil.copy(path, os.path.join(folder, "bin", name))
    modules = glob.glob(os.path.join(library, "lib-dynload", "*.so"))
    preloaded = glob.glob("/usr/lib/x86_64-linux-gnu/libjemalloc.so.2")
    needed = re.findall(r"(/\S+) \(0x", ask("ldd", *files.values(), *modules, *preloaded))
    for path in {*needed, *preloaded}:
        shutil.copy(path, os.path.join(folder, "lib"))
    return sorted(files)


if __name__ == "__main__":
    print("\nnative_export: " + json.dumps(export(json.loads(sys.argv[1]))))
