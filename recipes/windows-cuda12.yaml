# yaml-language-server: $schema=schema.json
format: 1
extends: _windows
torch: 2.11.0
cuda:
  version: 12.8
  architectures: "7.5;8.6;{{ '8.9;12.0' if cuda.version is version('>=12.8') else '8.9' }}+PTX"
