# yaml-language-server: $schema=schema.json
format: 1
extends: _windows
torch: 2.6.0
cuda:
  version: 11.8
  architectures: [7.0, 7.5, 8.0, 8.6+PTX]
