# yaml-language-server: $schema=schema.json
# What every recipe shares. Extend it to describe a new platform.
format: 1
local_version: "cu{{ cuda.version | replace('.', '') }}.cupti"
platform:
  os: linux
  machine: x86_64
env:
  BUILD_TEST: 0
  USE_ROCM: 0
  USE_XPU: 0
build:
  configure: ["{{ vars.generations[vars.generation].configure }}"]
  compile: ["{{ vars.generations[vars.generation].compile }}"]
  wheel: ["{{ vars.generations[vars.generation].wheel }}"]
vars:
  generation: "{{ 'setuptools' if torch is version('<2.14') else 'scikit-build-core' }}"
  generations:
    setuptools:
      configure: [python, setup.py, build, --cmake-only]
      compile: [cmake, --build, build, --target, install]
      # The wheel is compressed once, when CUPTI is added to it.
      wheel: [python, setup.py, bdist_wheel, --compression, stored]
    # An isolated build would move the backend each time, and that discards CMake's cache.
    scikit-build-core:
      # No switch only configures. With these, ninja compiles nothing, and the wheel is one to throw away.
      configure: [python, -m, build, --wheel, --no-isolation, --skip-dependency-check,
                  --outdir, build/configured, -Cbuild.tool-args=-n, -Cinstall.components=none]
      # The backend installs by itself, each time into another temporary folder.
      compile: [cmake, --build, build]
      wheel: [python, -m, build, --wheel, --no-isolation, --skip-dependency-check]
