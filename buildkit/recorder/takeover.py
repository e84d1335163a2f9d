"""Puts the recorder between PyTorch's Python profiler and the native functions that it calls.

Those functions have hardly changed since 1.8, and PyTorch's own code makes the events and tables from what
they return. This module loads with torch, so all that only a profile needs is imported later.
"""

import json
import os
import sys
import threading
from typing import Any, Set

from . import MANIFEST, NEWEST, OLDEST, STAYS_OFF, release_of, warn

#: `off` keeps the companion out of a process, and `force` lets it take over where it would stay out.
SWITCH = "TORCH_CUPTI_RETROFIT"
#: Before this release, the CPU is recorded by the legacy profiler: the new one may not be compiled in.
WITHOUT_LEGACY = (1, 10)
#: PyTorch's names, and the methods that stand in for them. A release may lack some of the names.
STAND_INS = {
    "kineto_available": "available",
    "_supported_activities": "supported",
    "_supported_kineto_activities": "supported",
    "_add_metadata_json": "add_metadata",
    "_toggle_collection_dynamic": "toggle",
    "_prepare_profiler": "prepare",
    "_enable_profiler": "enable",
    "_disable_profiler": "disable",
}


def take_over(torch: Any) -> None:
    """Replace the native profiler's functions, unless this PyTorch has no use for that."""
    autograd, version = sys.modules["torch.autograd"], sys.modules["torch.version"]
    with open(os.path.join(os.path.dirname(__file__), MANIFEST)) as file:
        forced = json.load(file)["force"] or os.environ.get(SWITCH) == "force"
    release = release_of(version.__version__)
    has_kineto = release >= OLDEST and autograd.kineto_available()
    has_cupti = has_kineto and "-DLIBKINETO_NOCUPTI" not in torch._C._cxx_flags()
    if os.environ.get(SWITCH) == "off" or not (forced or (version.cuda and not has_cupti)):
        return
    if not OLDEST <= release <= NEWEST:
        os.environ[SWITCH] = "off"  # Workers and other child processes need not repeat the warning.
        step = "Look for a newer torch-buildkit, or uninstall the companion"
        return warn(f"{STAYS_OFF}: the companion does not know PyTorch {version.__version__}. {step}.")
    native = {name: getattr(autograd, name, None) for name in STAND_INS}
    if release < WITHOUT_LEGACY:
        from .legacy import adapt

        native.update(adapt(autograd))
        has_kineto = has_cupti = False
    profiler = JointProfiler(torch, release, native, has_kineto, has_cupti)
    for name, method in STAND_INS.items():
        if native[name]:
            for module in (autograd, torch._C._autograd):
                setattr(module, name, getattr(profiler, method))


class JointProfiler:
    """Gives the CUDA activity to the recorder, and all others to PyTorch's own profiler."""

    def __init__(self, torch: Any, release: Any, native: Any, has_kineto: bool, has_cupti: bool) -> None:
        self.torch, self.release, self.native = torch, release, native
        self.has_kineto, self.has_cupti = has_kineto, has_cupti
        activity = sys.modules["torch.autograd"].ProfilerActivity
        self.cpu, self.cuda = activity.CPU, activity.CUDA
        self.thread = threading.local()  # PyTorch's profiles belong to a thread too.

    @property
    def session(self) -> Any:
        return getattr(self.thread, "session", None)

    def available(self) -> bool:
        return True

    def supported(self) -> Set[Any]:
        own = self.native["_supported_activities"] or set
        return {self.cpu, *own(), *([self.cuda] if self.torch.cuda.device_count() else [])}

    def prepare(self, config: Any, activities: Set[Any], **options: Any) -> None:
        if self.cuda in options.get("activity_filter", ()):
            warn("The filter on the CUDA activity is not applied: all GPU work is recorded.")
            filters = options["activity_filter"]
            options["activity_filter"] = {key: filters[key] for key in filters if key != self.cuda}
        self.native["_prepare_profiler"](config, self._for_pytorch(activities), **options)
        if self.session:  # A profile that was prepared, and never ended.
            self.session.finish()
        self.thread.session = None
        if self.cuda in activities or not self.has_kineto:
            from .session import Session

            self.thread.session = Session(self, self.cpu in activities, self.cuda in activities)

    def enable(self, config: Any, activities: Set[Any], *more: Any) -> None:
        self.native["_enable_profiler"](config, self._for_pytorch(activities), *more)
        if self.session:
            self.session.start()

    def disable(self) -> Any:
        session, self.thread.session = self.session, None
        if not session:
            return self.native["_disable_profiler"]()
        from .result import JointResult

        session.finish()
        return JointResult(self.native["_disable_profiler"](), session)

    def toggle(self, enabled: bool, activities: Set[Any]) -> None:
        if self.session and self.cuda in activities:
            self.session.toggle(enabled)
        if activities - {self.cuda}:
            self.native["_toggle_collection_dynamic"](enabled, activities - {self.cuda})

    def add_metadata(self, key: str, value: str) -> None:
        if self.session:
            self.session.metadata[key] = value
        if self.has_kineto:
            self.native["_add_metadata_json"](key, value)

    def _for_pytorch(self, activities: Set[Any]) -> Set[Any]:
        """PyTorch insists on one activity. For CUDA it records nothing, unless it has a CUPTI of its own."""
        return set(activities) - {self.cuda} or {self.cpu if self.has_cupti else self.cuda}
