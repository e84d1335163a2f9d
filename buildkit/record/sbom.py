"""A CycloneDX bill of materials for a wheel. The same wheel and inputs give the same bytes."""

from __future__ import annotations

import time
import uuid
from pathlib import Path
from typing import Iterator, Sequence
from urllib.parse import quote

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from buildkit.recipe.model import ArchiveSource, DebianSource, GitSource, Source
from buildkit.system.files import tool_version
from buildkit.system.redaction import hide_all, without_login
from buildkit.wheel.rewrite import dependencies_of
from buildkit.workdir.results import AppliedPatch, Bundled, Origin, Packaged


def make_sbom(
    wheel: Path, package: Packaged, source: Source, origin: Origin, patches: Sequence[AppliedPatch]
) -> object:
    """Return the document as JSON data."""
    name, version = wheel.name.split("-")[:2]
    purl = f"pkg:pypi/{canonicalize_name(name)}@{quote(version)}"
    parts = [
        _source(name, source, origin),
        *map(_bundled, package.bundled),
        *_dependencies(dependencies_of(wheel)),
        *(
            _library(f"system:{library}", library, description="The system provides it.")
            for library in package.system_libraries
        ),
    ]
    applied = [
        {"type": "unofficial", "diff": {"url": f"{quote(patch.name)}#sha256={patch.sha256}"}}
        for patch in patches
    ]
    tool = {"type": "application", "name": "torch-buildkit", "version": tool_version()}
    document = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "serialNumber": uuid.uuid5(uuid.NAMESPACE_URL, f"{purl}#{package.sha256}").urn,
        "version": 1,
        "metadata": {
            "timestamp": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(package.source_date_epoch or 0)),
            "tools": {"components": [tool]},
            "component": _library(
                purl,
                name,
                version=version,
                purl=purl,
                hashes=_hashes(package.sha256),
                pedigree=applied and {"patches": applied},
            ),
        },
        "components": parts,
        "dependencies": [{"ref": purl, "dependsOn": [part["bom-ref"] for part in parts]}],
    }
    return hide_all(document)


def _library(reference: str, name: str, **fields: object) -> dict[str, object]:
    return {"type": "library", "bom-ref": reference, "name": name, **{k: v for k, v in fields.items() if v}}


def _hashes(sha256: str) -> list[dict[str, str]]:
    return [{"alg": "SHA-256", "content": sha256}]


def _source(name: str, source: Source, origin: Origin) -> dict[str, object]:
    """Describe the source. A checkout is known by its content, as its place is of no use to others."""
    kind, _, value = origin.id.partition(":")
    fields: dict[str, object] = {"version": value if kind == "commit" else origin.files}
    if isinstance(source, (GitSource, ArchiveSource)):
        url = quote(without_login(source.url).partition("?")[0], safe=":/@%+")
        fields["externalReferences"] = [{"type": "vcs" if kind == "commit" else "distribution", "url": url}]
    elif isinstance(source, DebianSource):
        name, fields["version"] = source.package, source.version
        fields["purl"] = not source.file and _debian_purl("debian", source.package, source.version)
    return _library(
        "source",
        name,
        description="The source that was compiled.",
        hashes=kind == "sha256" and _hashes(value),
        components=[
            _library(f"source:{path}", path, version=commit)
            for path, commit in sorted(origin.submodules.items())
        ],
        **fields,
    )


def _bundled(file: Bundled) -> dict[str, object]:
    return _library(
        f"bundled:{file.member}",
        file.package or file.member.rpartition("/")[2],
        version=file.version,
        purl=file.package and _debian_purl(file.distribution, file.package, file.version),
        hashes=_hashes(file.sha256),
        evidence={"occurrences": [{"location": file.member}]},
    )


def _debian_purl(distribution: str, package: str, version: str) -> str:
    return f"pkg:deb/{quote(distribution)}/{quote(package)}@{quote(version, safe=':')}"


def _dependencies(lines: Sequence[str]) -> Iterator[dict[str, object]]:
    """Describe the requirements, without versions: pip chooses those when it installs the wheel."""
    for line in sorted(set(lines)):
        requirement = Requirement(line)
        yield _library(
            f"requires:{line}",
            requirement.name,
            purl=f"pkg:pypi/{canonicalize_name(requirement.name)}",
            scope="optional" if "extra ==" in str(requirement.marker) else "required",
            description=f"pip installs it: {line}",
        )
