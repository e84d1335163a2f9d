"""The companion's .pth file imports this at each start of Python. It waits for torch to load its profiler."""

import sys

from . import STAYS_OFF, warn


class TorchWatcher:
    """An import finder that sees each import go by, and finds nothing itself."""

    waiting = True

    @classmethod
    def find_spec(cls, name: str, path: object = None, target: object = None) -> None:
        # By now torch has its native profiler, and none of its Python code has taken a reference to that.
        if name == "torch.autograd.profiler" and cls.waiting:
            cls.waiting = False
            try:
                from .takeover import take_over

                take_over(sys.modules["torch"])
            except Exception as error:  # torch must still import.
                warn(f"{STAYS_OFF}: {error!r}. Install the companion again, or uninstall it.")


sys.meta_path.insert(0, TorchWatcher)
