"""For tests of `fetch`: a miniature with dependencies, and the printed commands run with no route out."""

import json
import os
import shlex
import shutil
import subprocess


def depend_on(project, *requirements):
    script = project.source / "setup.py"
    lines = "".join(f"Requires-Dist: {one}\\n" for one in requirements)
    text = script.read_text().replace("Version: {version}\\n", "Version: {version}\\n" + lines)
    script.write_text(f"{text}dict(install_requires={list(requirements)!r})\n")


def no_network():
    """The words that start a command in a new network namespace, where that is allowed."""
    words = ["unshare", "--net", *(["--map-current-user"] if os.geteuid() else [])]
    return words if shutil.which("unshare") and not subprocess.run([*words, "true"]).returncode else []


def carry_over(project, fetched, flags=""):
    """Only the archive survives of the cache. Returns the build's JSON document."""
    subprocess.run(fetched["pack"], shell=True, cwd=project.root, check=True)
    shutil.rmtree(fetched["cache"])
    *steps, build = fetched["commands"]
    if build.startswith("torch-buildkit "):
        build = f"{shlex.join(project.tool)} {build.partition(' ')[2]}"
    script = "\n".join(["{", *steps, "} >&2", f"{build} --json {flags}"])
    ran = subprocess.run(
        [*no_network(), "sh", "-ec", script],
        cwd=project.root,
        env=project.env,
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0, ran.stderr
    return json.loads(ran.stdout)
