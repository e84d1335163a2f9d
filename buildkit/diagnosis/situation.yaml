# What a text shows of the machine and the PyTorch behind it. For each fact of situation.py: regular
# expressions, the most reliable first, each with the value that it gives. They search the start and the end
# of a text. logs.yaml and traces.yaml have surer marks of the platform, which count anywhere and come first.

platform:
  'Python platform: Windows|\] on win32|MSVC 19\d|\b[A-Z]:\\\w|\b(?:DESKTOP|LAPTOP)-[A-Z0-9]{7}': windows
  '(?i:\bAGX\b|NVIDIA Thor|Xavier[ -]?NX|\bl4t\b|\btegra\b)|(?<![/\\])\b(?:Xavier|Orin|TX2)\b(?! [iu]ni|[/\\@])|\+nv2\d\.': jetson
  # Only a Jetson's PyTorch is built for these GPUs alone.
  'NVCC architecture flags: (?:-gencode;arch=compute_(?:53|62|72|87),code=\w+;?)+\s*$|NvRmMem': jetson
  '(?i:\bwin(?:dows)? ?1[01]\b)|(?i:\b(?:on|under|OS:|OS\b[^\n:]{0,20}:) ?windows\b)|(?:^|[.,;(] ?)Windows\b': windows
  '\] on darwin|\.dylib\b|(?i:\bmac ?os\b|\bmacbook)': macos
  '[Ll]inux|[Uu]buntu|Colab|Debian|CentOS|Red Hat|Fedora|/python\d(?:\.\d+)?/|/usr/(?:lib|local|bin|include)/|- GCC \d': linux

machine:
  '(?:OS|Python platform|Architecture):[^\n]{0,80}\b(aarch64|x86_64|ppc64le|s390x|riscv64)': \1
  'aarch64(?:-linux|\.whl)|linux[-_]aarch64|sbsa|\bGH200\b': aarch64
  'x86[_-]64|usage: AVX|GeForce|Quadro|Tesla|Intel\(R\) (?:oneAPI )?Math|\b(?:1\.\d+|2\.[0-5])\.\d\+cu\d': x86_64
  'aarch64': aarch64

l4t:
  '# R(3\d) \(release\)': \1
  '(?i:l4t)[\w :=-]{0,24}?[ :=rR](3[2-9])\.\d': \1
  '(?i:jetpack)[ :=_-]{0,3}(?:version[ :]{0,3})?4\b|\b4\.9\.\d+-tegra': '32'
  '(?i:jetpack)[ :=_-]{0,3}(?:version[ :]{0,3})?5\b|\b5\.10\.\d+-tegra': '35'
  '(?i:jetpack)[ :=_-]{0,3}(?:version[ :]{0,3})?6\b|\b5\.15\.\d+-tegra': '36'
  '(?i:jetpack)[ :=_-]{0,3}(?:version[ :]{0,3})?7\.[2-9]': '39'
  '(?i:jetpack)[ :=_-]{0,3}(?:version[ :]{0,3})?7\b': '38'

capability:
  '"computeMajor": ?(\d{1,2}),\s*"computeMinor": ?(\d)': \1.\2
  'with CUDA capability sm_(\d{1,2})(\d)\b': \1.\2
  '(?:is of|which is of) cuda capability (\d{1,2}\.\d)': \1
  'get_device_capability\(0?\)\)?\s+\((\d{1,2}), (\d)\)': \1.\2
  '\b(?:Orin|ORIN)\b|(?i:(?:agx|jetson)[ _-]orin)': '8.7'
  '(?<![/\\])\bXavier\b(?! [iu]ni|[/\\@])|(?i:(?:agx|jetson)[ _-]xavier|xavier[ _-]?(?:nx|agx))': '7.2'
  '(?i:(?:agx|jetson|nvidia)[ _-]thor)': '11.0'
  '\bTX2\b': '6.2'
  '(?i:jetson[ _-]nano)': '5.3'
  'RTX 50[5-9]0|RTX PRO \d+ Blackwell': '12.0'
  '\bG?B200\b': '10.0'
  '\bG?H[12]00\b': '9.0'
  'RTX 40[5-9]0': '8.9'
  'RTX 30[5-9]0': '8.6'
  '\bA100\b': '8.0'

driver:
  'too old \(found version (\d\d)\d\d\d\)': \1
  '(?i:driver version): (?:5[89]\d|[6-9]\d\d)\.': '13'
  '(?i:driver version): (?:52[5-9]|5[3-7]\d)\.': '12'
  '(?i:driver version): (?:4[5-9]\d|5[0-2]\d)\.': '11'
  '(?i:driver version): 4[0-4]\d\.': '10'

torch:
  'PyTorch [Vv]ersion(?: \(e\.g\., 1\.0\))? ?: *v?(\d\.\d{1,2}[\w.+]{0,40})': \1
  'torch\.__version__\)?[\s:=''"]{1,6}(\d\.\d{1,2}[\w.+]{0,40})': \1
  'TORCH_VERSION=(\d\.\d{1,2}\.\d)': \1
  '(?<![\w-])(?i:(?:py)?torch)(?:[ \t]*==?[ \t]*|[ \t:(]+(?:version:? (?:is )?)?|-)?v?([012]\.\d{1,2}(?:\.\d)?(?:a0)?(?:\+[\w.]{0,40}\w)?)(?!\d| (?:or|and) [nlaob])': \1
  # Messages that only one release prints.
  'CUPTI tracing is not available': '1.9'
  'Requested Kineto profiling but Kineto is not available': 1.8.1
  ' __init__\(\) got an unexpected keyword argument .use_cuda': '0.3'

cuda:
  'CUDA used to build PyTorch: (\d{1,2}\.\d)': \1
  'CUDA_VERSION=(\d{1,2}\.\d)|CUDA Runtime (\d{1,2}\.\d)': \1\2
  'torch\.version\.cuda\)?[\s:=''"]{1,6}(\d{1,2}\.\d)': \1
  '\d\+cu(\d\d)(\d)\b': \1.\2

python:
  'Python version: (\d\.\d{1,2})': \1
  '/python(\d\.\d{1,2})/(?:site|dist)-packages/torch': \1
  '\\Python(\d)(\d{1,2})(?:-32)?\\|Python\.Python\.(\d)\.(\d{1,2})': \1\3.\2\4
  '/python(\d\.\d{1,2})/': \1
  '\b(?i:python)[ \t=:]{0,3}(?:version:? (?:is )?)?([23]\.\d{1,2})(?!\d|\+| (?:or|and) [nla])': \1

viewer:
  'torch[-_]tb[-_]profiler[ \t=:-]{1,40}v?(\d\.\d(?:\.\d)?)': \1

environment:
  '[/\\](?i:(?:ana|mini|\.)?conda\d?|miniforge\d?|mambaforge)[/\\]|packaged by (?:conda|Anaconda)|^\[conda\] (?!Could not)': conda
  '/usr/lib/python3/dist-packages/torch|\d\+debian': system

building:
  'Building wheel torch-(\d\.\d{1,2}\.\d)': \1
  '-- +TORCH_VERSION +: (\d\.\d{1,2}\.\d)': \1
  '[/\\](?i:pytorch)[-_/]v?(\d\.\d{1,2}\.\d)[/\\]': \1
  '(?i:(?:build|compil)(?:e|ing)? (?:py)?torch) v?(\d\.\d{1,2}(?:\.\d)?)': \1

toolkit:
  'CUDA compiler identification is NVIDIA (\d{1,2}\.\d)': \1
  'CUDA detected: (\d{1,2}\.\d)|-- +CUDA version +: (\d{1,2}\.\d)': \1\2
  'Found CUDA\w*: [^\n]{0,200}version "(\d{1,2}\.\d)': \1
  'Cuda compilation tools, release (\d{1,2}\.\d)': \1
  '/cuda-(\d{1,2}\.\d)/|CUDA[/\\]v(\d{1,2}\.\d)': \1\2
  'CUDA runtime version: (\d{1,2}\.\d)': \1
  '(?:with|and|,) (?i:cuda) ?(1\d\.\d)(?!\d| (?:or|and) [nlao])': \1

gcc:
  'CXX compiler identification is GNU (\d{1,2}\.\d{1,2})': \1
  '/(?:include/c\+\+|gcc/[\w-]+)/(\d{1,2})[./]': \1.9
  'GCC version: [^\n]{0,80}\) (\d{1,2}\.\d{1,2})': \1

msvc:
  'CXX compiler identification is MSVC 19\.(\d{1,2})': 14.\1
  'MSVC[/\\]14\.?(\d\d)': 14.\1
