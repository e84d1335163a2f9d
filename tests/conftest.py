import os
import signal

import pytest
from mini import Project

# A shell starts background jobs with Ctrl-C ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def own_cache(request, tmp_path_factory, monkeypatch):
    """No test writes to the user's cache, except those on real PyTorch, which keep their downloads there."""
    if not request.node.get_closest_marker("real"):
        monkeypatch.setitem(os.environ, "TORCH_BUILDKIT_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(autouse=True)
def no_secret_is_known(monkeypatch):
    """What one test's recipe taught the tool to hide must not be hidden in the next."""
    monkeypatch.setattr("buildkit.system.redaction._known", set())
