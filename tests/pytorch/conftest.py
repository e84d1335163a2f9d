import pytest
from mini import Project


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path, forked=True)
