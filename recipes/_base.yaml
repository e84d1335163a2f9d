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
  configure: [python, setup.py, build, --cmake-only]
  compile: [cmake, --build, build, --target, install]
  # The wheel is compressed once, when CUPTI is added to it.
  wheel: [python, setup.py, bdist_wheel, --compression, stored]
