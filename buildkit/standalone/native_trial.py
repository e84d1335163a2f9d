"""Compiles trial units step by step, each step with the image's own program and with its native twin.

It runs in the emulated container: Python 3.6 syntax and the standard library only. It prints, for each
program that it tried, why the twin cannot be used, or nothing.
"""

import decimal
import json
import os
import re
import shlex
import shutil
import struct
import subprocess
import sys
import tempfile
from typing import Any, Dict, List, Match, Optional, Tuple

C = """#include <math.h>
#include <stdio.h>
double twice(double);
int main(int count, char **words) {
  return printf("%Lf", (long double)words[0][0] * twice(sin(count)));
}
"""
CXX = """#include <algorithm>
#include <cmath>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>
extern "C" double twice(double x) {
  static thread_local std::map<std::string, std::vector<float>> seen;
  auto &values = seen[std::to_string(x) + __VERSION__];
  if (x < 0) throw std::domain_error(__FILE__);
#pragma omp parallel for
  for (size_t i = 0; i < values.size(); i++) values[i] = std::fma(values[i], 0.1f, std::exp(1.5));
  std::sort(values.begin(), values.end());
  return 2 * x;
}
"""
CUDA = """template <class T> __global__ void sum(const T *in, T *out, char step) {
  __shared__ T part[64];
  part[threadIdx.x] = __shfl_down_sync(~0u, in[threadIdx.x] * expf(step), 1);
  __syncthreads();
  atomicAdd(out, part[63 - threadIdx.x]);
}
long double third() { return 0.333333333333333333333333333333333L + 0.1L; }
void run(const float *in, float *out) { sum<<<1, 64>>>(in, out, -1); }
"""
SCRIPTS = {
    "sh": ["-c", 'set -- "a b" c; for word; do echo "${word#a}$((6 * 7))"; done > sh.txt'],
    "python": [
        "-c",
        "import dataclasses, hashlib, sys; "
        "print(sys.version_info[:2], hash((1, 2.5)), hashlib.md5().digest(), file=open('python.txt', 'w'))",
    ],
}
#: Files by name, with an exit code.
Outcome = Tuple[int, Dict[str, bytes]]


def meaning(name: str, content: bytes) -> bytes:
    """A file without what two builds of one program may spell differently."""
    if name.endswith(".cudafe1.cpp"):
        return re.sub(rb"(?<![\w.])(\d+\.\d*(?:[eE][-+]?\d+)?)([FL]?)\b", number, content)
    # A cross compiler's package has a revision of its own, which it names in a comment.
    return re.sub(rb'\t\.ident\t"GCC: .*\n', b"", content)


def number(literal: Match[bytes]) -> bytes:
    """The bits of a float or a double. Of a long double, 30 digits: x86-64's has 19."""
    text, suffix = literal.groups()
    if suffix == b"L":
        return str(decimal.Context(prec=30).normalize(decimal.Decimal(text.decode()))).encode()
    return struct.pack("f" if suffix else "d", float(text))


class Trial:
    def __init__(self, request: Dict[str, Any]) -> None:
        self.own: Dict[str, str] = request["own"]
        self.twins: Dict[str, str] = request["twins"]
        self.problems: Dict[str, str] = {}
        self.env = dict(os.environ, TMPDIR=os.getcwd(), CCACHE_DIR=tempfile.mkdtemp(), LC_ALL="C")

    def run(self, argv: List[str]) -> Tuple[Outcome, str]:
        try:
            done = subprocess.run(argv, env=self.env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        except OSError as error:
            return (127, {}), str(error)
        files = {}
        for name in os.listdir("."):
            with open(name, "rb") as file:
                files[name] = meaning(name, file.read())
        return (done.returncode, files), done.stdout.decode(errors="replace")

    def step(self, name: str, arguments: List[str], program: Optional[str] = None) -> None:
        """The twin goes first, and what it made is removed, so later steps get the image's own output."""
        twin = self.twins.get(name) if name in self.own else None
        if twin:
            before = set(os.listdir("."))
            plugin = self.twins.get("liblto_plugin.so", "")
            theirs, said = self.run(
                [twin, *(plugin if w.endswith("/liblto_plugin.so") else w for w in arguments)]
            )
            for made in set(os.listdir(".")) - before:
                os.remove(made)
            shutil.rmtree(self.env["CCACHE_DIR"], ignore_errors=True)
        ours, error = self.run([self.own.get(name) or program or name, *arguments])
        if not twin or self.problems.get(name):
            return
        if ours[0]:
            self.problems[name] = "the image's own fails on the trial unit: " + error.strip()[-200:]
        elif theirs[0]:
            self.problems[name] = "it fails on the trial unit: " + said.strip()[-200:]
        else:
            self.problems[name] = "" if theirs == ours else "its output differs from that of the image's own"

    def driver(self, *argv: str) -> None:
        """Run the steps that gcc, given -###, or nvcc, given --dryrun, says that it would run."""
        for line in self.run(list(argv))[1].splitlines():
            variable = re.match(r"#\$ (\w+)=(.*)", line)
            if variable:
                self.env[variable.group(1)] = variable.group(2).strip()
            elif line.startswith((" ", "#$ ")):
                line = re.sub(r"\$(\w+)", lambda found: self.env.get(found.group(1), ""), line.lstrip("#$"))
                program, *arguments = shlex.split(line)
                second = os.path.realpath(program) == self.own.get("cc1plus-cxx")
                name = "cc1plus-cxx" if second else os.path.basename(program)
                self.step("ld" if name == "collect2" else name, arguments, program)


def try_all(request: Dict[str, Any]) -> Dict[str, str]:
    os.chdir(tempfile.mkdtemp())
    for name, text in (("main.c", C), ("unit.cpp", CXX), ("kernel.cu", CUDA)):
        with open(name, "w") as file:
            file.write(text)
    trial, cc, cxx = Trial(request), request["cc"], request["cxx"]
    for name, arguments in SCRIPTS.items():
        trial.step(name, arguments)
    trial.step("ccache", [cc, "-c", "main.c", "-o", "cached.o"])
    trial.driver(cc, "-###", "-O2", "-c", "main.c")
    for one in filter(None, (request["second_cxx"], cxx)):
        trial.driver(one, "-###", "-O3", "-fPIC", "-fopenmp", "-c", "unit.cpp")
        trial.driver(one, "-###", "-shared", "-fopenmp", "unit.o", "-o", "libunit.so")
    # The linker must also find what that library needs in turn.
    trial.driver(cc, "-###", "main.o", "-L.", "-lunit", "-lm", "-o", "main")
    trial.driver(
        request["nvcc"], "--dryrun", "-ccbin", cxx, "-arch=" + request["gpu"], "-O3", "-c", "kernel.cu"
    )
    return trial.problems


if __name__ == "__main__":
    print("\nnative_trial: " + json.dumps(try_all(json.loads(sys.argv[1]))))
