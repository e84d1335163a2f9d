# yaml-language-server: $schema=schema.json
format: 1
extends: _x86
# The images of CUDA 11.6 and older have Python 3.8 and an older cuDNN than 2.6 takes.
# 2.1 needs CUDA 11.4, and its Kineto does not compile with 11.6.
torch: >-
  {{ '2.6.0' if cuda.version is version('>=11.7') else '2.1.2' if cuda.version in ['11.4', '11.5'] else '2.0.1' }}
cuda:
  version: 11.8
  architectures: "7.0;7.5;{{ '8.0' if cuda.version == '11.0' else '8.0;8.6' }}+PTX"
