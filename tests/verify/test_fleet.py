"""Many targets in one call: folders, roots and container images."""

import gzip
import hashlib
import io
import json
import lzma
import os
import subprocess
import sys
import tarfile
import tracemalloc
from importlib import import_module

import pytest
from fake_wheels import HOLDS_CUPTI, KINETO, NAME, elf, gpu_code, members, pack, shared, unpack

from buildkit.errors import BadInput, NotReady
from buildkit.verify import verify, verify_install

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="needs links"),
    pytest.mark.usefixtures("no_gpu"),
]
SITE = "lib/python3.11/site-packages"
DEBIAN = "usr/lib/python3/dist-packages"
SOUND, BROKEN = members(elf(HOLDS_CUPTI)), members(elf(KINETO))


class Link(str):
    kind = tarfile.SYMTYPE


class HardLink(str):
    kind = tarfile.LNKTYPE


def under(folder, content):
    return {f"{folder}/{name}": data for name, data in content.items()}


def environment(prefix, content, mark="pyvenv.cfg"):
    return {f"{prefix}/{mark}": "", **under(f"{prefix}/{SITE}", content)}


def write(folder, content):
    for name, data in content.items():
        unpack(folder, {name: data})
        if isinstance(data, Link):
            (folder / name).unlink()
            (folder / name).symlink_to(data)
        elif name.endswith(("/python", "/python3", "/podman", "/docker")):
            (folder / name).chmod(0o755)
    return folder


def tar(content):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, data in content.items():
            member = tarfile.TarInfo(name)
            if isinstance(data, (Link, HardLink)):
                member.type, member.linkname, data = data.kind, str(data), b""
            data = data.encode() if isinstance(data, str) else data
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return packed.getvalue()


def docker(*layers, squeeze=bytes, env=()):
    """The layers lie in the archive in the wrong order, and ahead of the manifest."""
    blobs = {f"{number}/layer.tar": squeeze(tar(layer)) for number, layer in enumerate(layers)}
    manifest = [{"Config": "c.json", "RepoTags": ["app:1"], "Layers": list(blobs)}]
    documents = {"c.json": json.dumps({"config": {"Env": env}}), "manifest.json": json.dumps(manifest)}
    return tar({**dict(reversed(blobs.items())), **documents})


def oci(*layers, squeeze=gzip.compress, tags=("app:1",)):
    blobs = {}

    def blob(data, **more):
        data = json.dumps(data).encode() if isinstance(data, dict) else data
        blobs[f"blobs/sha256/{hashlib.sha256(data).hexdigest()}"] = data
        return {"digest": f"sha256:{hashlib.sha256(data).hexdigest()}", **more}

    image = {"config": blob({}), "layers": [blob(squeeze(tar(layer))) for layer in layers]}
    machines = [
        blob(image, platform={"architecture": "amd64"}),
        {"digest": "sha256:0", "platform": {"architecture": "arm64"}},
        blob({"config": blob({}), "layers": [blob({"signed": 1})]}, platform={"architecture": "unknown"}),
    ]
    index = [blob({"manifests": machines}, annotations={"io.containerd.image.name": tag}) for tag in tags]
    return tar({"index.json": json.dumps({"manifests": index}), **blobs})


def zstd(data):
    if sys.version_info < (3, 9):
        pytest.skip("needs Python 3.9")
    return import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd").compress(
        data
    )


@pytest.fixture
def image(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def judge(data):
        (tmp_path / "i.tar").write_bytes(data)
        return {result.target: result for result in verify(images=["i.tar"])}

    return judge


def verdicts(results):
    return {name: result.verdict for name, result in results.items()}


#: A system with Debian's PyTorch, conda, a virtual environment, and things that only look like an install.
SYSTEM = {
    "bin": Link("usr/bin"),
    "lib": Link("usr/lib"),
    "usr/bin/python3": '#!/bin/sh\ntouch "$TRAP"\n',
    "usr/lib/loop": Link("loop"),
    **under(DEBIAN, {**BROKEN, "torch/lib/libtorch_cpu.so": Link("/lib/x86_64-linux-gnu/libtorch_cpu.so.2")}),
    "usr/lib/x86_64-linux-gnu/libtorch_cpu.so.2": Link("../../../../../../usr/lib/libtorch_cpu.so.2.6.0"),
    "usr/lib/libtorch_cpu.so.2.6.0": elf(KINETO),
    **environment("opt/venv", {**SOUND, **gpu_code(80, "ptx90")}),
    "opt/venv/lib64": Link("lib"),
    **environment("opt/conda", SOUND, "conda-meta/history"),
    "opt/conda/bin/python": '#!/bin/sh\ntouch "$TRAP"\n',
    "opt/conda/lib/python3.1": Link("python3.11"),
    **environment("opt/conda/envs/cpu", members(elf(KINETO), cuda=None), "conda-meta/pytorch-2.6.0-cpu.json"),
    **under(f"opt/conda/pkgs/pytorch-2.6.0/{SITE}", SOUND),
    **under("root/.cache/uv/archive-v0/x", SOUND),
    **under("var/task", SOUND),
    **under(f"{DEBIAN}/torch-1.9.0.egg", SOUND),
    "src/pytorch/torch/version.py": "",
}
FOUND = {
    "/opt/conda/envs/cpu": "broken",
    "/opt/conda": "unproven",
    "/opt/venv": "unproven",
    f"/{DEBIAN}": "broken",
    f"/{DEBIAN}/torch-1.9.0.egg": "unproven",
    "/var/task": "unproven",
}


@pytest.mark.parametrize(
    "save",
    [
        docker,
        oci,
        lambda layer: oci(layer, squeeze=zstd),
        lambda layer: lzma.compress(docker(layer), preset=0),
    ],
    ids=["docker", "oci", "zstd", "xz"],
)
def test_every_install_of_an_image(image, save):
    results = image(save(SYSTEM))
    assert verdicts(results) == {f"i.tar:{name}": verdict for name, verdict in FOUND.items()}
    assert results["i.tar:/opt/venv"].gpu_code == "8.0 9.0+PTX"
    assert "retrofit --platform linux" in results[f"i.tar:/{DEBIAN}"].findings[0].fix
    assert (
        "conda install --prefix /opt/conda/envs/cpu" in results["i.tar:/opt/conda/envs/cpu"].findings[0].fix
    )


@pytest.mark.parametrize("folder", ["", "/opt", "/opt/conda"])
def test_a_search_runs_nothing_even_with_a_gpu(gpu, tmp_path, monkeypatch, folder):
    monkeypatch.setenv("TRAP", str(tmp_path / "ran"))
    root = write(tmp_path / "root", SYSTEM)
    results = {result.target: result for result in verify(env=f"{root}{folder}")}
    assert verdicts(results) == {f"{root}{name}": FOUND[name] for name in FOUND if name.startswith(folder)}
    assert not (tmp_path / "ran").exists()
    with pytest.raises(NotReady, match="only read"):
        verify(env=f"{root}{folder}", always_run=True)
    with pytest.raises(BadInput, match="several installs"):
        verify_install(f"{root}{folder}")


def test_linked_environments_are_found_once(tmp_path):
    links = {
        "all/one": Link("../a"),
        "all/same": Link("one"),
        "all/up": Link("."),
        "all/envs/two": Link("../../b"),
    }
    write(tmp_path, {**A, **B, **links, "all/envs/back": Link("..")})
    assert [result.target for result in verify(env=tmp_path / "all")] == [
        str(tmp_path / name) for name in "ab"
    ]


A, B = environment("a", SOUND), environment("b", BROKEN)
CORE = f"{SITE}/torch/lib/libtorch_cpu.so"
LAYERS = {
    "a later file wins": ([A, {f"./a/{CORE}": elf(KINETO)}], {"a": "broken"}),
    "whiteout": ([{**A, **B}, {".wh.a": ""}], {"b": "broken"}),
    "pip uninstall": ([{**A, **B}, {f"a/{SITE}/.wh.torch": ""}], {"b": "broken"}),
    "opaque folder": ([{**A, **B}, {**A, ".wh..wh..opq": ""}], {"a": "unproven"}),
    "removed and made again": ([A, {**environment("a", BROKEN), ".wh.a": ""}], {"a": "broken"}),
    "a link takes a folder's place": ([{**A, **B}, {"a": Link("b")}], {"b": "broken"}),
    "hard link, then its first name goes": (
        [{**A, **B, f"b/{CORE}": HardLink(f"a/{CORE}")}, {".wh.a": ""}],
        {"b": "unproven"},
    ),
    "hard link to a lower layer": (
        [{**A, **B}, {f"b/{CORE}": HardLink(f"a/{CORE}")}],
        {"a": "unproven", "b": "unproven"},
    ),
    "hard link to any name": (
        [{"store/1f": elf(KINETO), **A, f"a/{CORE}": HardLink("store/1f")}],
        {"a": "broken"},
    ),
    "links to any name, in another layer": (
        [{"store/1f": elf(KINETO), "now": Link("store/1f")}, {**A, f"a/{CORE}": Link("/now")}],
        {"a": "broken"},
    ),
    "a linked package": (
        [
            {
                "a/pyvenv.cfg": "",
                f"a/{SITE}/torch": Link("/kept"),
                **{k.replace("torch/", "kept/"): v for k, v in SOUND.items()},
            }
        ],
        {"a": "unproven"},
    ),
    "names that would leave": (
        [{**under("../../a", under(SITE, SOUND)), "/a/pyvenv.cfg": ""}],
        {"a": "unproven"},
    ),
}


@pytest.mark.parametrize("case", LAYERS)
def test_layers(image, case):
    layers, expected = LAYERS[case]
    assert verdicts(image(docker({}, *layers))) == {f"i.tar:/{name}": each for name, each in expected.items()}


@pytest.mark.parametrize(
    ("more", "env", "findings"),
    [({}, [], 1), ({}, ["LD_LIBRARY_PATH=/x:/cuda"], 0), ({"etc/ld.so.cache": "libcupti.so.12\0"}, [], 0)],
)
def test_cupti_is_sought_in_the_image_alone(image, tmp_path, monkeypatch, more, env, findings):
    monkeypatch.setenv("LD_LIBRARY_PATH", f"/cuda:{unpack(tmp_path, {'libcupti.so.12': elf()})}")
    layer = {**environment("a", members(shared())), "cuda/libcupti.so.12": elf(), **more}
    assert len(image(docker(layer, env=env))["i.tar:/a"].findings) == findings


def test_several_images_in_one_file_stay_apart(image):
    assert list(image(oci(A, tags=["x:1", "y:1"]))) == ["i.tar[x:1 amd64]:/a", "i.tar[y:1 amd64]:/a"]


WHOLE = docker(A, B)
REFUSED = {
    "cut": (WHOLE[: len(WHOLE) // 3], "cut short"),
    "cut and compressed": (gzip.compress(WHOLE)[:-300], "cut short"),
    "a layer's header is damaged": (WHOLE.replace(b"torch/version", b"torch/vErsion", 1), "cut short"),
    "a layer is missing": (tar({"manifest.json": '[{"Config": "c", "Layers": ["l"]}]'}), "cut short"),
    "odd manifest": (tar({"manifest.json": "[7]"}), "cut short"),
    "empty": (b"", "no tar file"),
    "a wheel": (pack(io.BytesIO(), SOUND).getvalue(), "no tar file"),
    "a root": (tar(A), "no manifest"),
    "no torch": (docker({"etc/a": ""}), "has no PyTorch"),
    "a link to the host": (docker({**A, f"a/{CORE}": Link(sys.executable)}), "leads to no file"),
    "a circle": (docker({**A, f"a/{CORE}": Link("libtorch_cpu.so")}), "leads to no file"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_bad_image(image, case):
    with pytest.raises(BadInput, match=f"^i.tar.*{REFUSED[case][1]}"):
        image(REFUSED[case][0])


def test_memory_does_not_grow_with_an_image(image):
    def peak(count):
        data = docker({**A, **{f"data/{number}": "" for number in range(count)}, "big": bytes(count * 4000)})
        data = gzip.compress(data, 1)
        tracemalloc.start()
        image(data)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(600) + 400_000 > peak(2400)


@pytest.fixture
def engines(tmp_path, monkeypatch):
    """A Podman with no images, and a Docker with one that it can save and one that it cannot."""
    script = f"""#!/bin/sh
case "$*" in
  "image inspect "*" app:1") echo sha256:1 100 ;;
  "image inspect "*" app:2") echo sha256:2 100 ;;
  "save sha256:1") exec /bin/cat {tmp_path}/saved ;;
  *) echo "refused: $1" >&2; exit 1 ;;
esac"""
    write(tmp_path, {"bin/podman": "#!/bin/sh\nexit 125", "bin/docker": script, "saved": docker(A)})
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.delenv("TORCH_BUILDKIT_ENGINE", raising=False)


def test_every_target_keeps_its_row(engines, command, tmp_path, monkeypatch):
    monkeypatch.chdir(
        write(tmp_path, {**B, **environment("c", BROKEN), "x/a": "", "y/a": "", "x/cut.whl": "PK"})
    )
    pack(f"x/{NAME}", SOUND), pack(f"y/{NAME}", BROKEN), pack("y/six.whl", {"six.py": ""})
    targets = {"wheel": ["x", "y", f"y/{NAME}", "gone.whl"], "env": ["b", "gone", "c", "b"]}
    targets["image"] = ["app:3", "app:2", "app:1", "gone.tar"]
    code, output = command(**targets, json=True)
    rows = json.loads(output)["results"]
    assert [(os.path.relpath(row["target"]), row["verdict"]) for row in rows] == [
        ("gone.whl", "unreadable"),
        ("cut.whl", "unreadable"),
        (f"x/{NAME}", "unproven"),
        (f"y/{NAME}", "broken"),
        ("b", "broken"),
        ("gone", "unreadable"),
        ("c", "broken"),
        ("app:3", "unreadable"),
        ("app:2", "unreadable"),
        ("app:1:/a", "unproven"),
        ("gone.tar", "unreadable"),
    ]
    assert (code, len({tuple(row) for row in rows}), rows[1]["reason"][:15]) == (2, 1, "it is cut short")
    assert "refused: save" in json.loads(output)["error"]["message"]
    code, output = command(**targets)
    assert [line.split()[0] for line in output.splitlines()[1:12]] == [row["target"] for row in rows]
    assert "\nb:\nbuilt-without-cupti" in output and "\nc:\nbuilt-without-cupti" in output
    assert command(["y"], env=["b"], require_gpu=True)[0] == 7


@pytest.mark.real
def test_what_podman_itself_saves(tmp_path, monkeypatch):
    store = f'[storage]\ndriver = "vfs"\ngraphroot = "{tmp_path}/store"\nrunroot = "{tmp_path}/r"\n'
    monkeypatch.chdir(unpack(tmp_path, {"storage.conf": store, "root.tar": tar(SYSTEM)}))
    monkeypatch.setenv("CONTAINERS_STORAGE_CONF", str(tmp_path / "storage.conf"))
    monkeypatch.setenv("TORCH_BUILDKIT_ENGINE", "podman")
    subprocess.run(["podman", "import", "root.tar", "fleet:1"], check=True)
    for form in ("docker", "oci"):
        subprocess.run(["podman", "save", f"--format={form}-archive", "-o", form, "fleet:1"], check=True)
    names = ["fleet:1", "docker", "oci"]
    found = {result.target: result.verdict for result in verify(images=names)}
    assert found == {f"{name}:{place}": verdict for name in names for place, verdict in FOUND.items()}
