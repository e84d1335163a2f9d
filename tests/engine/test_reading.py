"""Which files outside the work folder count as inputs of a command."""

import pytest

from buildkit.engine.reading import named_files

FILES = {
    "main.py": "import os, helper\nfrom package.inner import x\nopen(here / 'table.csv')  # For the build.\n",
    "helper.py": "",
    "package/inner.py": "",
    "table.csv": "",
    "build.log": "",
    "bin/generate": "#!/bin/sh\ncd /tmp; ls / /proc/uptime > ROOT/build.log",
    "my overlay/a/b.h": "",
    "work/src/hook.sh": "",
}


@pytest.mark.parametrize(
    ("words", "values", "expected"),
    [
        (["python", "ROOT/main.py"], [], ["helper.py", "main.py", "package/inner.py", "table.csv"]),
        (["sh", "-c", "generate; sh hook.sh >> ROOT/build.log"], [], ["bin/generate"]),
        (["cp", "-r", "../../my overlay", "."], [], ["my overlay/a/b.h"]),
        (["sh", "-c", "cp -r 'ROOT/my overlay' ROOT ..; " + "x" * 5000], [], ["my overlay/a/b.h"]),
        ([], ["-DLIST=ROOT/table.csv", "ROOT/package"], ["table.csv"]),
    ],
)
def test_named_files(tmp_path, words, values, expected):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text.replace("ROOT", str(tmp_path)))
        (tmp_path / name).chmod(0o755)
    words, values = ([text.replace("ROOT", str(tmp_path)) for text in texts] for texts in (words, values))
    found = named_files(words, values, tmp_path / "work/src", str(tmp_path / "bin"), [tmp_path / "work"])
    assert found == [tmp_path / name for name in expected]
