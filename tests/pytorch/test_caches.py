"""Builds of the miniature through real sccache and ccache. test_real.py adds a worker and PyTorch."""

import shutil

import psutil
import pytest
from cluster import Cluster

from buildkit.errors import BadInput
from buildkit.machine.cluster import find_cluster
from buildkit.recipe import load_recipe


def servers(project):
    found = psutil.process_iter(["name", "environ", "status"])
    return [
        process
        for process in found
        if process.info["name"] == "sccache"
        and (process.info["environ"] or {}).get("PATH", "").startswith(str(project.root))
    ]


def test_a_dead_scheduler_costs_only_time_and_a_dead_cache_only_hits(project):
    cluster = Cluster(project.root)
    project.recipe["build"]["sccache"] = cluster.settings.name
    said = project.run(until="compile")["said"]
    assert "does not answer, so everything compiles on this machine" in said
    assert "cache: 0 hits in 2 compiles (0%); 0 on workers" in said
    assert cluster.token not in said + (project.work / "logs/compile.log").read_text()

    shutil.rmtree(project.build_folder)
    cluster.settings.write_text(f'[cache.webdav]\nendpoint = "http://{cluster.address}"\n')
    said = project.run(until="compile")["said"]
    assert "compiling without the file" in said and "cache: 2 hits in 2 compiles (100%)" in said
    assert not servers(project)


def test_doctor_sees_a_scheduler_without_workers(project):
    with Cluster(project.root) as cluster:
        cluster.start_scheduler()
        project.recipe["build"]["sccache"] = str(cluster.settings)
        result = project.finish(project.start(command="doctor"))
    [advice] = [found for found in result["advice"] if found["cause"] == "cluster-down"]
    assert result["ready"] and "has no worker" in advice["evidence"]


def test_bad_settings_are_named(tmp_path):
    with pytest.raises(BadInput, match=r"build.sccache names .*gone.toml, which is no file"):
        load_recipe("debian-cuda12", [f"build.sccache={tmp_path}/gone.toml"])
    (tmp_path / "cut.toml").write_text("[dist")
    with pytest.raises(BadInput, match=r"cut.toml is not TOML"):
        find_cluster(tmp_path / "cut.toml")


@pytest.mark.skipif(not shutil.which("ccache"), reason="needs ccache")
def test_ccache_hits_in_another_work_folder(project):
    assert "cache: 0 hits in 2 compiles" in project.run(until="compile")["said"]
    project.work = project.root / "deeper/work"
    assert "cache: 2 hits in 2 compiles" in project.run(until="compile")["said"]
