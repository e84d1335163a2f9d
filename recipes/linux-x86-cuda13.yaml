# yaml-language-server: $schema=schema.json
format: 1
extends: _x86
torch: 2.14.1
cuda:
  version: 13.0
  architectures: [7.5, 8.0, 8.6, 9.0, 10.0, 12.0+PTX]
