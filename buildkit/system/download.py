"""The only network code: whole downloads and byte ranges, with timeouts and retries."""

from __future__ import annotations

import io
import os
import re
import shutil
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generator
from urllib.parse import urlsplit
from urllib.request import url2pathname

from filelock import FileLock

from buildkit.errors import SourceFailed
from buildkit.events import SILENT, Reporter
from buildkit.system import files
from buildkit.system.redaction import hide

if TYPE_CHECKING:  # Slow to import, and local files never need it.
    import requests

TIMEOUT_SECONDS = (15.0, 120.0)  # To connect; between bytes, for a proxy may fetch a whole wheel first.
PAUSE_SECONDS = (0.5, 1.0, 2.0, 4.0, 8.0)  # Before each retry. Progress starts the count again.
LONGEST_PAUSE_SECONDS = 60
BUSY = (408, 429, 500, 502, 503, 504)
LARGEST_DOWNLOAD = 32 << 30
LARGEST_PAGE = 64 << 20
FIRST_RANGE = 1 << 16
LARGEST_RANGE = 32 << 20
PIECE = 1 << 16  # A cut connection loses at most this much.


class DownloadFailed(SourceFailed):
    """A URL could not be read. `status` is the server's answer, when that was the reason."""

    def __init__(self, url: str, why: str, status: int | None = None) -> None:
        super().__init__(hide(f"Cannot fetch {url}: {why}"))
        self.status = status


class NoRanges(Exception):
    """The server sends only whole files."""


@dataclass(frozen=True)
class Access:
    """What a private server needs beyond the usual variables and .netrc."""

    ca_bundle: str | None = None
    client_certificate: str | None = None
    proxy: str | None = None


OPEN = Access()


def local_path(url: str) -> Path | None:
    """Return the file that a `file:` URL names."""
    return Path(url2pathname(urlsplit(url).path)) if url.lower().startswith("file:") else None


def ask_once(url: str) -> Any:
    """Return the JSON at a URL, or None. The service may be down, so there is no second try."""
    import requests

    try:
        return requests.get(url, headers={"Accept": "application/json"}, timeout=5).json()
    except (requests.RequestException, ValueError):
        return None


class _Resource:
    """One URL. It remembers the size and version first seen, so that pieces of two files never mix."""

    def __init__(self, url: str, access: Access) -> None:
        import requests

        self.url = self.final_url = url
        self.access = access
        self.size: int | None = None
        self.ranges = False
        self.session = requests.Session()
        # devpi lists a project's files only for a client that names an installer.
        self.session.headers["User-Agent"] = f"torch-buildkit/{files.tool_version()} like pip/24.0"
        self._version: str | None = None

    def read(self, start: int = 0, stop: int | None = None) -> Generator[bytes, None, None]:
        """Yield the bytes from `start` to `stop`, picking up after a failure where it struck."""
        import requests
        import urllib3

        failures = 0
        while True:
            pause = 0.0
            try:
                with self._get(start, stop) as response:
                    if response.status_code in BUSY:
                        wait = response.headers.get("Retry-After", "")
                        pause = min(float(wait), LONGEST_PAUSE_SECONDS) if wait.isdecimal() else 0
                        why = f"the server answers {response.status_code} {response.reason}"
                    else:
                        at = self._accept(response, start)
                        if stop is not None and not self.ranges:
                            raise NoRanges
                        for piece in response.raw.stream(PIECE, decode_content=False):
                            fresh = piece[max(start - at, 0) : None if stop is None else max(stop - at, 0)]
                            at += len(piece)
                            if fresh:
                                start, failures = start + len(fresh), 0
                                yield fresh
                        if self.size is None or start >= min(self.size, stop or self.size):
                            return
                        why = "the connection keeps closing early"
            except requests.exceptions.SSLError:
                why = "its TLS certificate is not accepted. Name your CA bundle in REQUESTS_CA_BUNDLE."
                raise DownloadFailed(self.url, why) from None
            # The libraries' own texts quote URLs in forms that `hide` cannot know, so none is passed on.
            except (requests.Timeout, urllib3.exceptions.TimeoutError):
                why = "no answer in time"
            except (requests.ConnectionError, urllib3.exceptions.ProtocolError, urllib3.exceptions.SSLError):
                why = "the connection failed"
            except (requests.RequestException, ValueError) as error:
                raise DownloadFailed(self.url, f"{type(error).__name__}. Check the address.") from None
            if failures == len(PAUSE_SECONDS):
                why += f" ({failures + 1} tries). Check the network and proxy settings, then try again."
                raise DownloadFailed(self.url, why)
            time.sleep(max(pause, PAUSE_SECONDS[failures]))
            failures += 1

    def _get(self, start: int, stop: int | None) -> requests.Response:
        headers = {"Accept-Encoding": "identity", "Accept": "text/html, */*;q=0.5"}
        if start or stop:
            headers["Range"] = f"bytes={start}-{stop - 1 if stop else ''}"
        proxy = self.access.proxy
        return self.session.get(
            self.url,
            headers=headers,
            stream=True,
            timeout=TIMEOUT_SECONDS,
            verify=self.access.ca_bundle or True,
            cert=self.access.client_certificate,
            proxies={"http": proxy, "https": proxy} if proxy else None,
        )

    def _accept(self, response: requests.Response, start: int) -> int:
        """Check an answer, and return the offset of its first byte."""
        status, headers = response.status_code, response.headers
        if status not in (200, 206):
            step = "Check the credentials." if status in (401, 403, 407) else "Check the address."
            raise DownloadFailed(self.url, f"the server answers {status} {response.reason}. {step}", status)
        self.ranges, self.final_url = status == 206, response.url
        first, length = 0, headers.get("Content-Length", "")
        if self.ranges:
            span = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", headers.get("Content-Range", ""))
            if not span or int(span[1]) > start:
                raise DownloadFailed(self.url, "the server sends the wrong range. Download it by hand.")
            first, length = int(span[1]), span[2]
        size = int(length) if length.isdecimal() else self.size
        version = headers.get("ETag", "").replace("W/", "") or self._version
        if self.size not in (None, size) or self._version not in (None, version):
            raise DownloadFailed(self.url, "the file changed while it was read. Try again.")
        self.size, self._version = size, version
        return first


def download(
    url: str,
    destination: Path,
    *,
    sha256: str | None = None,
    reporter: Reporter = SILENT,
    access: Access = OPEN,
) -> None:
    """Fetch a file, which takes its name only when whole and right.

    With `sha256`, a file already in place is kept, and what an earlier run left is continued.
    """
    destination.parent.mkdir(parents=True, exist_ok=True)
    partial = destination.with_name(f".{destination.name}.partial")
    with FileLock(str(destination.with_name(f".{destination.name}.lock"))):
        if sha256 and destination.is_file() and files.sha256(destination) == sha256.lower():
            return
        if not sha256:
            partial.unlink(missing_ok=True)
        while True:
            resumed = partial.exists()
            _append(url, partial, f"download {Path(urlsplit(url).path).name}", reporter, access)
            found = files.sha256(partial) if sha256 else None
            if not sha256 or found == sha256.lower():
                break
            partial.unlink()
            if not resumed:
                why = f"its SHA-256 is {found}, not {sha256}. Check the address and the expected hash."
                raise DownloadFailed(url, why)
        os.replace(partial, destination)


def _append(url: str, partial: Path, label: str, reporter: Reporter, access: Access) -> None:
    if source := local_path(url):
        if not source.is_file():
            raise DownloadFailed(url, "there is no such file. Check the address.")
        shutil.copyfile(source, partial)
        return
    resource = _Resource(url, access)
    try:
        with resource.session, partial.open("ab") as file:
            for piece in resource.read(file.tell()):
                if max(resource.size or 0, file.tell()) > LARGEST_DOWNLOAD:
                    raise DownloadFailed(url, f"it is over {LARGEST_DOWNLOAD >> 30} GiB. Check the address.")
                file.write(piece)
                reporter.progress(label, file.tell(), resource.size or file.tell())
            file.flush()
            os.fsync(file.fileno())
    except DownloadFailed as error:
        if not partial.stat().st_size:
            partial.unlink()
            raise
        if error.status != 416:  # Nothing was left to send; the hash decides.
            raise


def read_page(url: str, access: Access = OPEN) -> tuple[str, str]:
    """Return the text of a web page, and its address after redirects."""
    resource, page = _Resource(url, access), bytearray()
    with resource.session:
        for piece in resource.read():
            page += piece
            if len(page) > LARGEST_PAGE:
                raise DownloadFailed(url, f"the page is over {LARGEST_PAGE >> 20} MiB. Check the address.")
    return page.decode(errors="replace"), resource.final_url


class RemoteFile(io.RawIOBase):
    """A seekable file behind a URL. Ranges grow while reading goes straight on. Raises `NoRanges`."""

    def __init__(self, url: str, access: Access = OPEN) -> None:
        self._resource = _Resource(url, access)
        self._pieces = self._resource.read(0, 1)
        self._piece = b"".join(self._pieces)
        self._start = self._position = 0  # Where `_piece` lies, and where the reader is.
        self._span = FIRST_RANGE
        self.size = self._resource.size or 0
        self.fetched = len(self._piece)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self.size)[whence]
        if position < 0:
            raise OSError("seek before the start")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        count = 0
        while count < len(buffer) and self._position < self.size:
            if not 0 <= self._position - self._start < len(self._piece):
                self._advance(len(buffer) - count)
            part = self._piece[self._position - self._start :][: len(buffer) - count]
            buffer[count : count + len(part)] = part
            count += len(part)
            self._position += len(part)
        return count

    def _advance(self, wanted: int) -> None:
        onward = self._position == self._start + len(self._piece)
        self._start, self._piece = self._position, next(self._pieces, b"") if onward else b""
        if not self._piece:
            self._pieces.close()
            self._span = max(min(self._span * 4, LARGEST_RANGE) if onward else FIRST_RANGE, wanted)
            self._pieces = self._resource.read(self._start, min(self._start + self._span, self.size))
            self._piece = next(self._pieces)
        self.fetched += len(self._piece)

    def close(self) -> None:
        with closing(self._resource.session):
            self._pieces.close()
        super().close()
