"""The HTML report."""

import re
from pathlib import Path

from buildkit.errors import BuildFailed, Finding
from buildkit.recipe import load_recipe
from buildkit.record.report import render_report
from buildkit.system.jsondata import to_data
from buildkit.verify import Result
from buildkit.workdir.results import Bundled, Packaged
from buildkit.workdir.workspace import Stamp, Workspace

TRACE = Path(__file__).parents[1] / "data/traces/kernels-traced.json"
HELD = {"architectures": ("9.0",), "cxx11_abi": True, "features": {"nccl": True, "mkl": False}}
MARKUP = "<script>alert(1)</script>"


def finished(tmp_path):
    workspace = Workspace(tmp_path)
    facts = ("12.4", True, "shared", "libcupti.so.12", "bundled", 10, (), "10 kernels")
    row = to_data(Result("torch.whl", "traced", *facts, gpu="H100", trace=str(TRACE), **HELD))
    workspace.image_seconds = 600
    cupti = Bundled("torch/lib/libcupti.so.12", "", "/usr/lib/libcupti.so.12", "libcupti12", "12.4.127")
    workspace.stamps = {
        "compile": Stamp(None, output={"cache": {"hits": 3, "misses": 1}}, seconds=7500, runs=2),
        "package": Stamp(None, output=to_data(Packaged("torch.whl", "", 0, (), (cupti,)))),
        "verify": Stamp(None, output=row, seconds=9, runs=1),
    }
    for folder in (workspace.build, workspace.logs):
        folder.mkdir(parents=True)
    units = [
        (0, 9000, "dir/slow.cu.o"),
        (0, 50000, "again.cpp.o"),
        (5, 1005, "again.cpp.o"),
        (0, 99000, "lib.so"),
    ]
    log = "".join(f"{start}\t{end}\t0\t{name}\thash\n" for start, end, name in units)
    (workspace.build / ".ninja_log").write_text(f"# ninja log v5\n{log}12\t3")
    workspace.memory_log.write_text(
        "".join(f"0 {(3 if n == 777 else 1) << 30} {4 << 30}\n" for n in range(9000))
    )
    return workspace


def test_a_finished_build(tmp_path):
    page = render_report(load_recipe("debian-cuda12"), finished(tmp_path))
    text = " ".join(re.sub(r"<[^>]*>", " ", page).split())
    for expected in (
        "traced 10 kernels",
        "GPU code 9.0 C++ ABI cxx11 with nccl without mkl",
        "CUPTI libcupti.so.12 (bundled, from libcupti12 12.4.127 /usr/lib/libcupti.so.12)",
        "time 2 h 15 min in all runs: images 10 min, compile 2 h 5 min, verify 9.0 s",
        "compile 2 runs 2 h 5 min",
        "Slowest of 2 units slow.cu.o 9.0 s again.cpp.o 1.0 s",
        "3 hits and 1 misses in the last run: 75%",
        "the peak was 3.0 GiB",
    ):
        assert expected in text
    assert text.count("aten::add") == 10 and ",25.0 " in page
    assert not re.search(r"<script|src=|href=|url\(", page)


def test_a_failure_replaces_the_old_verdict_and_its_text_stays_text(tmp_path):
    error = BuildFailed(MARKUP, [Finding("cause", MARKUP, MARKUP)])
    page = render_report(load_recipe("debian-cuda12"), finished(tmp_path), error)
    assert "<script" not in page and page.count("&lt;script&gt;") == 3
    assert "<strong>failed</strong>" in page and "10 kernels" not in page
