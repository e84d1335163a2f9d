"""The whole plan of a build as plain data, on any host and for any platform. Nothing runs or changes."""

from __future__ import annotations

from typing import Any

from buildkit.errors import BadInput
from buildkit.host.resources import measure
from buildkit.machine.container import inside
from buildkit.machine.folders import Folders
from buildkit.machine.images import clean_image, native_image, toolchain_image
from buildkit.pytorch.plan import make_plan
from buildkit.pytorch.summary import summarise, torch_name
from buildkit.recipe import Recipe
from buildkit.recipe.refusals import known_problems
from buildkit.source.patches import read_patches
from buildkit.system.jsondata import to_data
from buildkit.system.redaction import hide_all, hide_each
from buildkit.toolchain.cupti import Cupti
from buildkit.toolchain.resolve import Toolchain
from buildkit.toolchain.survey import Program, Python


def preview(recipe: Recipe, workspace: Folders, container: bool) -> dict[str, Any]:
    """What only `check` can find out stands in <angle brackets>."""
    container = recipe.in_container(container)
    if container and not recipe.container:
        raise BadInput(f"{recipe.name} has no `container` section. Leave out --container.")
    image, patches = toolchain_image(recipe) if container else None, read_patches(recipe.patches, recipe)
    home = recipe.cuda.home or f"<CUDA {recipe.cuda.version}>"
    library = recipe.cupti.library or "<CUPTI library>"
    unknown = Toolchain(
        python=Python(recipe.python, "", True, True),
        cuda_home=home,
        nvcc=Program(f"{home}/bin/nvcc", ""),
        cupti=Cupti(recipe.cupti.include or "<CUPTI headers>", library, library, "", 0),
        programs={"ccache": Program("<ccache, if present>", "4.7")},
        search_path="<PATH>",
    )
    plan = make_plan(recipe, unknown, workspace, (lambda path: inside(workspace, path)) if image else str)
    build, native = recipe.build, native_image(recipe)
    base = (image.base or f"Debian {image.suites[0]}") if image else None
    shown = {
        "summary": summarise(recipe, str(workspace.root), base, measure()),
        "recipe": recipe.name,
        "wheel": f"{torch_name(recipe)} for {recipe.os} {recipe.machine}, with {recipe.python}",
        "workdir": str(workspace.root),
        "container": image
        and {
            "image": image.tag,
            "dockerfile": str(image.dockerfile),
            "base": image.base_tag,
            "packages": " ".join(image.packages),
            **({"commands": hide_each(image.commands)} if image.commands else {}),
            **({"clean_image": clean_image(recipe).tag} if recipe.wheel.portable else {}),
            **({"native_compilers_on_x86_64": " ".join(native.packages)} if native else {}),
        },
        "source": recipe.resolved["source"],
        "patches": [
            {"name": p.path.name, "reason": p.reason, "sha256": p.sha256} for p in patches if not p.skipped
        ],
        "skipped_patches": {p.path.name: p.skipped for p in patches if p.skipped},
        "requirements": build.to_install,
        "environment": hide_each(dict(sorted(plan.env.items()))),
        "cmake_presets": hide_each(plan.handover.splitlines()),
        "commands": hide_each([*build.prepare, build.configure, build.compile, build.wheel]),
        "portable": recipe.wheel.portable,
        "extras": {extra.name: extra.version for extra in recipe.extras},
        **({"not_pinned": recipe.pins.not_pinned} if recipe.pins else {}),
        "known_problems": to_data(known_problems(recipe, container=container)),
    }
    return {name: hide_all(value) for name, value in shown.items()}
