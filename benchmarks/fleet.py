"""How the peak memory of `verify --image` changes with the size of an image.

    python benchmarks/fleet.py WHEEL [GIGABYTES]

The images are made here: the wheel in one layer, and in another 20,000 files for each gigabyte, among them
200 links. Their content is holes, but the headers take about 100 MB of disk for each gigabyte. Needs Linux.
"""

from __future__ import annotations

import io
import json
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path
from typing import BinaryIO, Callable

from audit import measure

FILES_IN_A_GIGABYTE = 20_000
FILE_SIZE = 96 * 512


def header(name: str, size: int = 0, link: str = "") -> bytes:
    member = tarfile.TarInfo(name)
    member.size, member.linkname, member.type = size, link, tarfile.SYMTYPE if link else tarfile.REGTYPE
    return member.tobuf(tarfile.GNU_FORMAT)


def add(image: BinaryIO, name: str, write: Callable[[], object]) -> None:
    """Add a member whose size is known only once it is written."""
    start = image.seek(512, io.SEEK_CUR)
    write()
    size = image.tell() - start
    image.seek(start - 512)
    image.write(header(name, size))
    image.seek(start + size + -size % 512)


def make(image: BinaryIO, wheel: str, gigabytes: int) -> None:
    def torch() -> None:
        with zipfile.ZipFile(wheel) as source, tarfile.open(fileobj=image, mode="w|") as layer:
            for each in source.infolist():
                member = tarfile.TarInfo(f"opt/site-packages/{each.filename}")
                member.size = each.file_size
                layer.addfile(member, source.open(each))

    def filler() -> None:
        for number in range(gigabytes * FILES_IN_A_GIGABYTE):
            name = f"data/{number // 1000}/{number}"
            if number % 100:
                image.write(header(name, FILE_SIZE))
                image.seek(FILE_SIZE, io.SEEK_CUR)
            else:
                image.write(header(name, link=str(number + 1)))
        image.write(bytes(1024))

    manifest = [{"Config": "config.json", "Layers": ["torch.tar", "filler.tar"]}]
    add(image, "torch.tar", torch)
    add(image, "filler.tar", filler)
    add(image, "manifest.json", lambda: image.write(json.dumps(manifest).encode()))
    image.write(bytes(1024))


def main(wheel: str, gigabytes: str = "20") -> None:
    for size in (0, int(gigabytes)):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "image.tar")
            with path.open("wb") as image:
                make(image, wheel, size)
            cpu, _, peak = measure(["-m", "buildkit", "verify", "--image", str(path)])
            print(f"{path.stat().st_size / 1e9:5.1f} GB  {cpu:5.1f} s CPU  {peak:4.0f} MB")


if __name__ == "__main__":
    main(*sys.argv[1:])
