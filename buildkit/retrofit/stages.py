"""The stages of a retrofit. They run in the build's pipeline, work folder and container."""

from __future__ import annotations

from dataclasses import replace

from buildkit.engine.job import Job, Product, Stage
from buildkit.errors import Broken, Finding, SourceFailed
from buildkit.packaging.linking import describe
from buildkit.pytorch.gate import Gate
from buildkit.pytorch.stages import configure, fetch, package, verify
from buildkit.pytorch.stages.compile import run_compiler
from buildkit.recipe.model import GitSource
from buildkit.retrofit import trial
from buildkit.retrofit.match import activity_differences, header_differences, symbol_differences
from buildkit.retrofit.recipe import find_kineto
from buildkit.retrofit.target import Target
from buildkit.retrofit.wheel import write_companion
from buildkit.source.git import Clone, CommitNotOffered
from buildkit.standalone import companion
from buildkit.system.files import PACKAGE, sha256, tool_version, write_text
from buildkit.system.jsondata import to_data
from buildkit.system.redaction import without_login
from buildkit.toolchain.resolve import Needs
from buildkit.wheel.binary import read_linkage
from buildkit.wheel.exports import parse_nm, read_exports
from buildkit.workdir.results import Bundled, Compiled, Configured, Fetched, Manifest, Packaged

PROJECT = PACKAGE / "retrofit/CMakeLists.txt"


class Stages:
    def __init__(self, target: Target) -> None:
        self.target, self.original, self.kineto = target, target.original, target.original.kineto

    def product(self) -> Product:
        target = self.target
        built_for = {
            "target": [self.original.fingerprint, self.original.headers],
            "tool": [tool_version(), sha256(PROJECT)],
        }
        place = {"target's place": [str(target.wheel), target.env]}
        stages = (
            replace(
                fetch.STAGE, run=self.fetch, why_again=lambda job: fetch.why_again(job) or job.tree.damage()
            ),
            replace(
                configure.STAGE,
                inputs=lambda job: {
                    **configure.inputs(job),
                    **built_for,
                    "CUDA": to_data(job.toolchain.runtime),
                },
                run=self.configure,
            ),
            Stage("compile", Compiled, lambda job: {}, self.compile),
            replace(package.STAGE, run=self.package),
            replace(
                verify.STAGE,
                inputs=lambda job: {**verify.inputs(job), **place},
                run=lambda job: trial.try_companion(job, target),
                why_again=trial.why_again,
            ),
        )
        return Product(stages, Needs(nvcc=False, python_headers=False))

    def fetch(self, job: Job) -> Fetched:
        source = job.recipe.source
        if isinstance(source, GitSource):
            source = self._pinned_kineto(job, job.sources.resolve(source))
        origin = fetch.restore(job, job.tree, source)
        job.tree.settle()
        return fetch.with_environment(job, origin)

    def _pinned_kineto(self, job: Job, pytorch: GitSource) -> GitSource:
        original, clone = self.original, Clone(pytorch, job.workspace.temp / "pin", job.log)
        try:
            return clone.submodule("third_party/kineto") or pytorch
        except CommitNotOffered:
            if pytorch.commit != original.commit:
                raise
        release = f" If its Kineto is the release's own, add --set source.tag=v{original.release}."
        raise SourceFailed(
            f"PyTorch {original.facts.version} was built from commit {original.commit}, which "
            f"{without_login(pytorch.url)} does not have; a vendor's commits are often private. Name the "
            "repository that has it with --set source.url=URL, or give --source the Kineto that it was built "
            f"with, or make another PyTorch with `build`.{release if original.is_release else ''}"
        )

    def configure(self, job: Job) -> Configured:
        workspace, path, runtime = job.workspace, job.machine.path, job.toolchain.runtime
        assert runtime
        kineto = find_kineto(workspace.source)
        if not kineto:
            raise SourceFailed(
                "The recipe's source holds no libkineto. Name the target's Kineto with --source."
            )
        _refuse("headers", header_differences(self.original.headers, kineto))
        project = workspace.root / "companion"
        names = "".join(f"  {name};\n" for name in sorted(self.kineto.functions))
        write_text(project / "exports.map", f"{{\nglobal:\n{names}local:\n  *;\n}};\n")
        write_text(project / "CMakeLists.txt", PROJECT.read_text(encoding="utf-8"))
        configure.start_afresh(job)
        presets = {
            "CMAKE_BUILD_TYPE": "Release",
            "CMAKE_PROJECT_INCLUDE": path(workspace.handover),
            "CUDA_INCLUDE_DIRS": runtime.include,
            "CUDART": runtime.library,
            "KINETO_SOURCE_DIR": path(kineto),
            "PYTHON_EXECUTABLE": job.plan.python,
            "Python3_EXECUTABLE": job.plan.python,
            "TARGET_CXX11_ABI": int(self.kineto.cxx11_abi),
        }
        command = [
            "cmake",
            "-GNinja",
            "--no-warn-unused-cli",
            "-S",
            path(project),
            "-B",
            path(workspace.build),
        ]
        gate = Gate(workspace.log_path)
        job.run([*command, *(f"-D{name}={value}" for name, value in presets.items())], on_line=gate.read)
        gate.check_result(workspace.build)
        return Configured(headers_compared=len(self.original.headers))

    def compile(self, job: Job) -> Compiled:
        run_compiler(job, ["cmake", "--build", "build", "--target", "kineto"])
        listing = ["nm", "--portability", "--defined-only", "build/libkineto.a"]
        lines = job.run(listing, capture_stdout=True).stdout.splitlines()
        _refuse("symbols", symbol_differences(self.kineto, parse_nm(lines)))
        run_compiler(job, ["cmake", "--build", "build", "--target", "kineto_cupti"])
        if activities := self.original.activities_to_compare:
            with (job.workspace.build / companion.LIBRARY).open("rb") as library:
                built = read_exports(library)[0].activities
            _refuse("activities", activity_differences(activities, built))
        return Compiled(job.job_count())

    def package(self, job: Job) -> Packaged:
        original, library = self.original, job.workspace.build / companion.LIBRARY
        cupti = package.copy_cupti(job)
        manifest = Manifest(
            format=1,
            torch=original.facts.version,
            core="libtorch_cpu.so",
            fingerprint=original.fingerprint,
            cupti=cupti.name,
            cxx11_abi=self.kineto.cxx11_abi,
            kineto_source=job.result("fetch", Fetched).id.partition("path:")[0] or "a local checkout",
            headers_compared=job.result("configure", Configured).headers_compared,
            functions_replaced=len(self.kineto.functions),
            activities_compared=len(self.original.activities_to_compare),
        )
        wheel = write_companion(job.out, original, manifest, [library, cupti], job.source_date_epoch())
        with library.open("rb") as file:
            needed = sorted(set(read_linkage(file).needed) - {cupti.name})
        bundled = Bundled(f"{companion.PACKAGE}/{cupti.name}", sha256(cupti), job.toolchain.cupti.runtime)
        return replace(describe(job, wheel, needed, [bundled]), retrofit=manifest)


def _refuse(what: str, differences: list[str]) -> None:
    if differences:
        more = [f"and {len(differences) - 5} more"] if differences[5:] else []
        fix = "Give --source the Kineto that this PyTorch was built with, or rebuild it with `build`."
        raise Broken(
            f"This Kineto's {what} are not those of the target. It could mislabel a trace or corrupt memory.",
            [Finding("kineto-mismatch", "\n".join(differences[:5] + more), fix)],
        )
