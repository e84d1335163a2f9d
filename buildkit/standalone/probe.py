"""The smoke test. It runs in the target's Python, so it keeps to 3.6, torch and the standard library.

    python probe.py machine FOLDER  Describe this Python and its GPUs. Does not import torch.
    python probe.py trace FOLDER    Profile known work. --help lists the options.

Both write FOLDER/report.json. The probe only gathers; the tool reads the traces and judges.
"""

import argparse
import ctypes
import faulthandler
import functools
import glob
import importlib.util
import json
import os
import platform
import re
import shutil
import site
import sys
import sysconfig
import traceback
from typing import Any, Callable, Dict, List, Optional

ADDITIONS = 10
ELEMENTS = 1 << 22  # Enough for a kernel to last a few microseconds, the unit of older traces.
EXTRAS = ("torchvision", "torchaudio")
NMS = "nms"  # The step and the trace of torchvision's kernel.
COMPANION = "torch_cupti_retrofit"
REPORT = "report.json"
CUDA_LIBRARIES = r"lib(cupti|cuda|cudart)(-\w+)?\.so|(cupti|nvcuda|cudart)[\d_.]*\.dll"
Report = Dict[str, Any]


def save(folder: str, report: Report) -> None:
    path = os.path.join(folder, REPORT)
    with open(path + ".partial", "w") as file:
        json.dump(report, file, indent=2)
    os.replace(path + ".partial", path)


def describe_machine(folder: str) -> None:
    spec = importlib.util.find_spec("torch")
    report: Report = {
        "version": list(sys.version_info[:2]),
        "platform": sysconfig.get_platform(),
        "free_threaded": bool(sysconfig.get_config_var("Py_GIL_DISABLED")),
        "glibc": platform.libc_ver()[1] if sys.version_info >= (3, 8) else "",
        "jetson": os.path.exists("/etc/nv_tegra_release"),
        "wsl": "microsoft" in platform.release().lower(),
        "torch": os.path.dirname(spec.origin) if spec and spec.has_location and spec.origin else None,
        "path": sys.path,
        "gpus": 0,
        "driver_error": None,
        "driver_cuda": None,
        "capability": None,
    }
    try:
        driver = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return save(folder, report)
    save(folder, dict(report, driver_error="the driver crashed or hung in cuInit"))
    count, name = ctypes.c_int(0), ctypes.c_char_p()
    status = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    report["gpus"] = count.value
    if count.value and hasattr(driver, "cuDeviceComputeCapability"):
        major, minor, version = ctypes.c_int(0), ctypes.c_int(0), ctypes.c_int(0)
        if not driver.cuDeviceComputeCapability(ctypes.byref(major), ctypes.byref(minor), 0):
            report["capability"] = "{}.{}".format(major.value, minor.value)
        if not driver.cuDriverGetVersion(ctypes.byref(version)):
            report["driver_cuda"] = str(version.value // 1000)
    if not count.value:
        driver.cuGetErrorName(status, ctypes.byref(name))
        report["driver_error"] = "cuInit gives {} ({})".format((name.value or b"no device").decode(), status)
        if "CUDA_VISIBLE_DEVICES" in os.environ:
            report["driver_error"] += " with CUDA_VISIBLE_DEVICES=" + repr(os.environ["CUDA_VISIBLE_DEVICES"])
    save(folder, report)


def loaded_libraries(pattern: str) -> List[str]:
    """The files with such names that the loader really took."""
    if sys.platform == "win32":
        kernel, size = ctypes.windll.kernel32, ctypes.c_ulong()
        modules, name = (ctypes.c_void_p * 4096)(), ctypes.create_unicode_buffer(32768)
        kernel.K32EnumProcessModules(ctypes.c_void_p(-1), modules, ctypes.sizeof(modules), ctypes.byref(size))
        paths = {
            name.value for m in modules if m and kernel.GetModuleFileNameW(ctypes.c_void_p(m), name, 32768)
        }
    elif os.path.exists("/proc/self/maps"):
        with open("/proc/self/maps", errors="replace") as maps:
            paths = {line.split(None, 5)[-1].strip() for line in maps}
    else:
        return []
    return sorted(path for path in paths if re.match(pattern, os.path.basename(path), re.I))


def other_torch(torch: Any, within: Optional[str]) -> Optional[str]:
    """The package or the library that was loaded in place of the one under `within`."""
    package: str = os.path.realpath(os.path.dirname(torch.__file__))
    if within and not os.path.join(package, "").startswith(os.path.join(os.path.realpath(within), "")):
        return package
    own = list(filter(os.path.exists, glob.glob(os.path.join(glob.escape(package), "lib", "*torch_cpu.*"))))
    for path in filter(os.path.exists, loaded_libraries(r"(lib)?torch_cpu\.")):
        if own and not any(os.path.samefile(path, file) for file in own):
            return path
    return None


def work(torch: Any, gpu: bool) -> None:
    """A copy in, additions and a copy out. Nothing here needs cuBLAS or cuDNN."""
    one = torch.FloatTensor(ELEMENTS).fill_(1)
    if not hasattr(torch, "no_grad"):  # Before 0.4 the profiler saw only Variables.
        one = torch.autograd.Variable(one)
    total = one = one.cuda() if gpu else one
    for _ in range(ADDITIONS):
        total = total + one
    last = float(total.cpu().data[ELEMENTS - 1])
    if gpu:
        torch.cuda.synchronize()
    if last != ADDITIONS + 1:
        raise RuntimeError("{} additions of 1 to 1 gave {}".format(ADDITIONS, last))


def suppress_boxes(torch: Any, device: str) -> None:
    """torchvision's compiled nms, on two boxes that overlap and one that stands alone."""
    boxes = torch.tensor([[0.0, 0, 10, 10], [1, 1, 11, 11], [20, 20, 30, 30]], device=device)
    scores = torch.tensor([0.9, 0.8, 0.7], device=device)
    kept = importlib.import_module("torchvision.ops").nms(boxes, scores, 0.5).tolist()
    if kept != [0, 2]:
        raise RuntimeError("nms kept the boxes {} on {}, and not [0, 2]".format(kept, device))


def resample(torch: Any) -> None:
    """Always on the CPU: on a GPU it would try torch's cuDNN, and nothing of torchaudio's own."""
    halve = importlib.import_module("torchaudio.transforms").Resample(16000, 8000)
    samples = halve(torch.ones(1600)).tolist()
    if len(samples) != 800 or abs(samples[400] - 1) > 0.05:
        raise RuntimeError("resampling a constant to half its rate gave a wrong result")


def scenarios(torch: Any, gpu: bool) -> Dict[str, Callable[[str], None]]:
    """The ways in which people call the profiler, as far as this version has them. Each writes a trace."""

    def plain(make: Callable[[], Any]) -> Callable[[str], None]:
        def run(path: str) -> None:
            with make() as profile:
                work(torch, gpu)
            profile.export_chrome_trace(path)

        return run

    def scheduled(path: str) -> None:
        folder = os.path.join(os.path.dirname(path), "tensorboard")
        with profiler.profile(
            activities=[cpu, cuda] if gpu else [cpu],
            schedule=profiler.schedule(wait=1, warmup=1, active=1),
            on_trace_ready=profiler.tensorboard_trace_handler(folder, "probe"),
        ) as profile:
            for _ in range(3):
                work(torch, gpu)
                profile.step()
        written = sorted(glob.glob(os.path.join(glob.escape(folder), "*.json")))
        if not written:
            raise RuntimeError("tensorboard_trace_handler wrote no trace")
        shutil.copyfile(written[0], path)

    main = "cpu+cuda" if gpu else "cpu"
    if importlib.util.find_spec("torch.profiler") is None or not torch.autograd.kineto_available():
        return {main: plain(lambda: torch.autograd.profiler.profile(**({"use_cuda": True} if gpu else {})))}
    profiler = importlib.import_module("torch.profiler")
    cpu, cuda = profiler.ProfilerActivity.CPU, profiler.ProfilerActivity.CUDA
    found = {main: plain(lambda: profiler.profile(activities=[cpu, cuda] if gpu else [cpu]))}
    if gpu:
        found["cuda"] = plain(lambda: profiler.profile(activities=[cuda]))
    if hasattr(profiler, "tensorboard_trace_handler"):
        found["schedule"] = scheduled
    return found


def forget_companion() -> None:
    """Unhook the installed companion, so that the one that is to be tried takes its place."""
    sys.meta_path[:] = [finder for finder in sys.meta_path if COMPANION not in finder.__module__]
    for name in [name for name in sys.modules if COMPANION in name]:
        del sys.modules[name]


def trace(folder: str, sites: List[str], within: Optional[str], extras: List[str]) -> None:
    report: Report = {"step": None, "errors": {}, "traces": {}, "loaded": [], "gpu": None, "extras": {}}

    def step(name: str, action: Callable[[], Any]) -> bool:
        """The report is saved first, so that a crash or a hang still names its step."""
        save(folder, dict(report, step=name))
        try:
            action()
        except Exception as error:
            traceback.print_exc()
            report["errors"][name] = "{}: {}".format(type(error).__name__, error)
        report["loaded"] = loaded_libraries(CUDA_LIBRARIES)
        save(folder, report)
        return name not in report["errors"]

    def warm_up() -> None:
        if torch.cuda.is_available():
            report["gpu"] = torch.cuda.get_device_name(0)
        work(torch, report["gpu"] is not None)
        runs.update(scenarios(torch, report["gpu"] is not None))

    def record(name: str, run: Callable[[str], None]) -> None:
        path = os.path.join(folder, name.replace("+", "-") + ".json")
        if step(name, functools.partial(run, path)):
            report["traces"][name] = os.path.basename(path)

    def try_extra(name: str) -> None:
        report["extras"][name] = getattr(importlib.import_module(name), "__version__", None)
        if name == "torchvision":
            suppress_boxes(torch, "cpu")
        else:
            resample(torch)

    def trace_nms(path: str) -> None:
        profiler = importlib.import_module("torch.profiler")
        suppress_boxes(torch, "cuda")
        with profiler.profile(
            activities=[profiler.ProfilerActivity.CPU, profiler.ProfilerActivity.CUDA]
        ) as profile:
            suppress_boxes(torch, "cuda")
            torch.cuda.synchronize()
        profile.export_chrome_trace(path)

    runs: Dict[str, Callable[[str], None]] = {}
    sys.path[:0] = sites
    if any(os.path.isdir(os.path.join(path, COMPANION)) for path in sites):
        forget_companion()
    for path in sites:
        site.addsitedir(path)  # Runs its .pth files, as it would if Python had started with it.
    if not step("import", lambda: importlib.import_module("torch")):
        return
    torch = sys.modules["torch"]
    report["other_torch"] = other_torch(torch, within)
    if not report["other_torch"] and step("warm-up", warm_up):
        for name, run in runs.items():
            record(name, run)
        for name in extras:
            report["extras"][name] = None
            if step(name, functools.partial(try_extra, name)) and name == "torchvision" and report["gpu"]:
                record(NMS, trace_nms)
    save(folder, report)


if __name__ == "__main__":
    faulthandler.enable()
    parser = argparse.ArgumentParser()
    parser.add_argument("mode", choices=["machine", "trace"])
    parser.add_argument("folder")
    parser.add_argument("--site", action="append", default=[], help="Packages to put ahead of all others.")
    parser.add_argument("--within", help="Trace nothing unless torch comes from this folder.")
    parser.add_argument("--extra", action="append", default=[], choices=EXTRAS, help="Try this too.")
    options = parser.parse_args()
    if options.mode == "machine":
        describe_machine(options.folder)
    else:
        trace(options.folder, options.site, options.within, options.extra)
