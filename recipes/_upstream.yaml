# yaml-language-server: $schema=schema.json
# PyTorch from its own repository. Everything here follows `torch`, so another version is one --set.
format: 1
extends: [_projects, _libraries]
source:
  kind: git
  url: https://github.com/pytorch/pytorch.git
  tag: "v{{ torch }}"
  commit: "{{ vars.commits[torch] if torch in vars.commits }}"
vars:
  # Flash attention needs CUDA 11.6 to compile and compute capability 8.0 to run, and is the peak of the
  # build's memory.
  flash_attention: >-
    {{ 1 if cuda.version is version('>=11.6') and
    ['8.', '9.', '10.', '11.', '12.', 'native'] | select('in', cuda.architectures | string) | list else 0 }}
  commits:
    1.8.0: "37c1f4a7fef115d719104e871d0cf39434aa9d56"
    1.8.1: "56b43f4fec1f76953f15a627694d4bba34588969"
    1.8.2: "e0495a7aa104471d95dc85a1b8f6473fbcc427a8"
    1.9.0: "d69c22dd61a2f006dcfe1e3ea8468a3ecaf931aa"
    1.9.1: "dfbd030854359207cb3040b864614affeace11ce"
    1.10.0: "36449ea93134574c2a22b87baad3de0bf8d64d42"
    1.10.1: "302ee7bfb604ebef384602c56e3853efed262030"
    1.10.2: "71f889c7d265b9636b93ede9d651c0a9c4bee191"
    1.11.0: "bc2c6edaf163b1a1330e37a6e34caf8c553e4755"
    1.12.0: "67ece03c8cd632cce9523cd96efde6f2d1cc8121"
    1.12.1: "664058fa83f1d8eede5d66418abff6e20bd76ca8"
    1.13.0: "7c98e70d44abc7a1aead68b6ea6c8adc8c554db5"
    1.13.1: "49444c3e546bf240bed24a101e747422d1f8a0ee"
    2.0.0: "c263bd43e8e8502d4726643bc6fd046f0130ac0e"
    2.0.1: "e9ebda29d87ce0916ab08c06ab26fd3766a870e5"
    2.1.0: "7bcf7da3a268b435777fe87c7794c382f444e86d"
    2.1.1: "4c55dc50355d5e923642c59ad2a23d6ad54711e7"
    2.1.2: "a8e7c98cb95ff97bb30a728c6b2a1ce6bff946eb"
    2.2.0: "8ac9b20d4b090c213799e81acf48a55ea8d437d6"
    2.2.1: "6c8c5ad5eaf47a62fafbb4a2747198cbffbf1ff0"
    2.2.2: "39901f229520a5256505ec24782f716ee7ddc843"
    2.3.0: "97ff6cfd9c86c5c09d7ce775ab64ec5c99230f5d"
    2.3.1: "63d5e9221bedd1546b7d364b5ce4171547db12a9"
    2.4.0: "d990dada86a8ad94882b5c23e859b88c0c255bda"
    2.4.1: "ee1b6804381c57161c477caa380a840a84167676"
    2.5.0: "32f585d9346e316e554c8d9bf7548af9f62141fc"
    2.5.1: "a8d6afb511a69687bbb2b7e88a3cf67917e1697e"
    2.6.0: "1eba9b3aa3c43f86f4a2c807ac8e12c4a7767340"
    2.7.0: "134179474539648ba7dee1317959529fbd0e7f89"
    2.7.1: "e2d141dbde55c2a4370fac5165b0561b6af4798b"
    2.8.0: "ba56102387ef21a3b04b357e5b183d48f0afefc7"
    2.9.0: "0fabc3ba44823f257e70ce397d989c8de5e362c1"
    2.9.1: "d38164a545b4a4e4e0cf73ce67173f70574890b6"
    2.10.0: "449b1768410104d3ed79d3bcfe4ba1d65c7f22c0"
    2.11.0: "70d99e998b4955e0049d13a98d77ae1b14db1f45"
    2.12.0: "0d62256a2b23365f8e1604297eb23a6545102aa8"
    2.12.1: "7269437d655783a26cba32aa88195b741ff496aa"
    2.13.0: "cf30153c4c131c8164ee7798e5022d810682e2cb"
    2.14.0: "2b3ec34829036a65cd9d1398ea72a0167dc37470"
    2.14.1: "5c4886908584029761b579af026dcfb627c84070"
    2.15.0: "31a77fc9c0a7c6fff15a1ff58c743f53b1a9d457"
    2.16.0: ""  # We could not establish it, so the build looks up the tag, and its record pins that.
  # PyTorch 2.7 clones NCCL during configure unless this folder exists, even where it compiles none.
  no_nccl_clone: [python, -c, "import os; os.makedirs('third_party/nccl', exist_ok=True)"]
# Each patch's header says which versions and platforms it is for.
patches:
  - neon-needs-gcc-8.patch
  - neon-needs-gcc-8-before-1.10.patch
  - windows-cupti.patch
  - xnnpack-unused-kernels.patch
# An empty value leaves PyTorch's own default.
env:
  USE_CUDNN: 1
  # In 1.10, Caffe2's operators are half of the CUDA units, and PyTorch calls none of them.
  BUILD_CAFFE2_OPS: "{{ 0 if torch is version('<2') }}"
  # This writer of crash dumps does not compile with glibc 2.34 or later (pytorch/pytorch#70297).
  USE_BREAKPAD: "{{ 0 if torch is version('>=1.10,<1.12') }}"
  USE_FLASH_ATTENTION: "{{ 0 if not vars.flash_attention | int }}"
  # torch.compile needs triton on a GPU. Before 2.11 it is for x86-64 only.
  PYTORCH_EXTRA_INSTALL_REQUIREMENTS: >-
    {{ vars.triton if platform.machine == 'x86_64' or torch is version('>=2.11') }}
build:
  prepare:
    - - >-
        {{ vars.no_nccl_clone if torch is version('==2.7.*')
        and (cuda.nccl | default([]) | join or vars.without_nccl) }}
  requirements:
    # CMake 4 refuses the submodules of 2.6 and older.
    - >-
      cmake>={{ '3.29' if torch is version('>=2.14') else '3.27' if torch is version('>=2.8') else '3.18' }},<4
    # 1.13.0 breaks long MSVC links.
    - ninja>=1.10,!=1.13.0,<2
    # 1.19.5 dies of an illegal instruction on Jetson.
    - "numpy!=1.19.5{{ ',<2' if torch is version('<2.3') }}"
    # From 59.6, 1.x fails on a distutils.version that it never imported (pytorch/pytorch#69894).
    - >-
      setuptools{% if torch is version('<2') %}>=59,<59.6{% elif torch is version('<2.2') %}<70
      {%- elif torch is version('<2.8') %}<74{% else %}>=77,<80{% endif %}
    # setup.py imports wheel.bdist_wheel, which later releases dropped.
    - wheel<0.46
    - pyyaml>=5,<7
    - typing-extensions>=4,<5
    - dataclasses; python_version < '3.7'
    - packaging
    - requests
    - six
    - "{{ 'scikit-build-core>=1.1.1,<2' if vars.generation == 'scikit-build-core' }}"
    - "{{ 'build>=1.2' if vars.generation == 'scikit-build-core' }}"
