# What keeps a machine from building. output.yaml describes the form.
machine:
  wrong-platform:
    summary: The recipe is for another system or another kind of CPU.
  wrong-recipe:
    summary: The recipe is for another Jetson or another JetPack.
  official-wheel-traces:
    summary: PyTorch's own wheel traces on this board, so it needs no build.
  known-not-to-build:
    summary: This PyTorch is known not to build with this CUDA, cuDNN, compiler, Python or system.
  python-does-not-run:
    summary: The recipe's Python does not start, or is older than 3.6.
  unsupported-compiler:
    summary: The compiler's version is outside the recipe's limit.
  unsupported-cmake:
    summary: CMake's version is outside the recipe's limit.
  cupti-not-installed:
    summary: No CUPTI for the recipe's CUDA was found.
  ccache-too-old:
    summary: This ccache cannot cache what nvcc compiles.
  low-memory:
    summary: There is too little memory for the largest units.
  unusable-path:
    summary: A folder's name holds a character that the build cannot pass on.
  missing-library:
    summary: A library that the recipe asks for is not installed.
  no-container:
    summary: The recipe describes no image.
  no-container-engine:
    summary: Neither Podman nor Docker works for this user.
  differs-from-record:
    summary: A compiler, CUPTI or Python is not the one that a build record describes, or the record does not say.
  not-fetched:
    summary: An offline build needs something that has not been fetched.
    fix:
      - Run `torch-buildkit fetch` with the same --recipe on a connected machine, and carry over what it writes.
      - |
        For this build:
          torch-buildkit fetch --recipe {recipe}
  no-debian-mirror:
    summary: apt knows no Debian mirror, which the recipe needs.
  gpu-not-in-container:
    summary: The container engine cannot pass the GPU on, so the build cannot prove its wheel.
  host-path-missing:
    summary: The image borrows a path that this host lacks.
  slow-container-storage:
    summary: The container engine copies the whole image for each command.
  cluster-down:
    summary: The compile cluster does not answer, or has no workers.
