# yaml-language-server: $schema=schema.json
format: 1
extends: _x86
torch: 2.11.0
cuda:
  version: 12.8
  architectures: >-
    7.5;8.0;8.6;9.0{{ ';10.0;12.0' if cuda.version is version('>=12.8') and torch is version('>=2.7') }}+PTX
