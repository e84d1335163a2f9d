# The ways to a PyTorch that traces. A cause in the catalogue lists those that may mend it, the cheapest first;
# adviser.py keeps those that apply. Texts are steps, as there.

texts:
  profiler-call: |
    Use torch.profiler, and ask it for both activities:
      from torch.profiler import ProfilerActivity, profile
      with profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]) as prof:
  official-wheel:
    - Install PyTorch's own {release} for CUDA {cuda}, which traces kernels and needs Python {pythons}.
    - '{first_on_windows} is the first release that does on Windows, where the wheels that pip finds by itself have no CUDA.'
    - 'For an RTX 50 or another Blackwell GPU, write {blackwell} in place of {flavour}.'
    - '{install}'
  # For a Python that is unknown or too old, on Linux x86-64: pip chooses, since all its wheels there trace.
  any-official-wheel: |
    Install PyTorch's own build, which traces kernels from 1.8.1 on and needs Python 3.6 or newer:
      python3 -m venv torch-trace
      torch-trace/bin/python -m pip install "torch>=1.8.1,<2.11"
    Then run your program with torch-trace/bin/python.
  conda-package:
    - |
      Install conda-forge's build for CUDA, which traces kernels:
        conda install {prefix|}-c conda-forge "pytorch>={release}=cuda*"
    - If pip installed the present one, run `{unsure}` first.
  retrofit:
    - |
      Add kernel tracing to this very PyTorch, which takes seconds. {where}:
        {command}
      Then install it where the PyTorch is, from the folder dist or a copy of it:
        {allow|}{python} -m pip install --force-reinstall --no-index --find-links dist torch-cupti-retrofit
    - '{root}'
    - Only Kineto's own features (hardware counters, on-demand tracing, synchronisation events) need another PyTorch.
  build: |
    Build PyTorch {release} with CUPTI {where}, which takes hours:
      {command}
  nsight: |
    See the kernels in NVIDIA's Nsight Systems meanwhile, which needs no other PyTorch. Wrap the code in
    `with torch.autograd.profiler.emit_nvtx():`, and put `{nsys} profile --trace=cuda,nvtx` before its command.

# How an official wheel is installed: beside the present packages, or in a new environment.
installs:
  in-place: |
    This replaces the PyTorch that is there; torchvision and torchaudio must then be of the same release:
      {python} -m pip install {wheel}
  conda: |
    {why}, so make an environment for it:
      conda create -y -n torch-trace python={new_python}
      conda activate torch-trace
      python -m pip install {wheel}
  windows: |
    {why}, so install Python {new_python} and then, in a new terminal, make an environment:
      winget install --exact --id Python.Python.{new_python}
      py -{new_python} -m venv torch-trace
      .\torch-trace\Scripts\python -m pip install {wheel}
    Then run your program with .\torch-trace\Scripts\python.
  venv: |
    {why}, so make an environment for it:
      {python} -m venv torch-trace
      torch-trace/bin/python -m pip install {wheel}
    Then run your program with torch-trace/bin/python.

# What is said in place of a route.
lacking:
  fact: |
    The next step depends on {fact}, which is not known.
    On the machine that has this PyTorch, with its Python first on PATH, this finds out and prints the step:
      torch-buildkit verify
    Or give `explain` the output of `python -m torch.utils.collect_env` together with the message.
  route: |
    No official wheel and no shipped recipe fits this machine and Python. Extend the nearest recipe; this lists them:
      torch-buildkit recipes

official:
  index: https://download.pytorch.org/whl
  # The Python of a new environment.
  new_python: '3.12'
  # The first release that traces, by system and machine. For a Jetson, see `jetpacks`.
  first: {linux x86_64: 1.8.1, windows x86_64: '2.7', linux aarch64: '2.9'}
  # The last release of each series: its oldest and newest Python, and the versions of CUDA that it was built for.
  releases:
    1.8.1: {python: [3.6, 3.9], cuda: [10.2, 11.1]}
    1.9.1: {python: [3.6, 3.9], cuda: [10.2, 11.1]}
    1.10.2: {python: [3.6, 3.9], cuda: [10.2, 11.3]}
    1.11.0: {python: [3.7, 3.10], cuda: [10.2, 11.3]}
    1.12.1: {python: [3.7, 3.10], cuda: [10.2, 11.3, 11.6]}
    1.13.1: {python: [3.7, 3.10], cuda: [11.6, 11.7]}
    2.0.1: {python: [3.8, 3.11], cuda: [11.7, 11.8]}
    2.1.2: {python: [3.8, 3.11], cuda: [11.8, 12.1]}
    2.2.2: {python: [3.8, 3.12], cuda: [11.8, 12.1]}
    2.3.1: {python: [3.8, 3.12], cuda: [11.8, 12.1]}
    2.4.1: {python: [3.8, 3.12], cuda: [11.8, 12.1, 12.4]}
    2.5.1: {python: [3.9, 3.12], cuda: [11.8, 12.1, 12.4]}
    2.6.0: {python: [3.9, 3.13], cuda: [11.8, 12.4, 12.6]}
    2.7.1: {python: [3.9, 3.13], cuda: [11.8, 12.6, 12.8]}
    2.8.0: {python: [3.9, 3.13], cuda: [12.6, 12.8]}
    2.9.1: {python: [3.10, 3.14], cuda: [12.6, 12.8, 13.0]}
    2.10.0: {python: [3.10, 3.14], cuda: [12.6, 12.8, 13.0]}
    2.11.0: {python: [3.10, 3.14], cuda: [12.6, 12.8, 13.0]}
    2.12.1: {python: [3.10, 3.14], cuda: [12.6, 13.0]}
    2.13.0: {python: [3.10, 3.14], cuda: [12.6, 13.0]}
    2.14.1: {python: [3.10, 3.14], cuda: [13.0]}
    2.15.0: {python: [3.11, 3.14], cuda: [13.2]}
    2.16.0: {python: [3.11, 3.14], cuda: [13.2]}

# conda-forge's builds for Linux x86-64 that have CUPTI: the first whole series, and their oldest Python and CUDA.
conda: {first: 2.6, python: '>=3.9', cuda: 12.6}

# By PyTorch: the Triton that it pins.
tritons: {2.0: 2.0, 2.1: 2.1, 2.2: 2.2, 2.3: 2.3, 2.4: 3.0, 2.5: 3.1, 2.6: 3.2, 2.7: 3.3, 2.8: 3.4, 2.9: 3.5, 2.10: 3.6, 2.11: 3.6}

retrofit:
  platforms: {jetson: jetson, linux x86_64: linux_x86_64, linux aarch64: linux_aarch64, windows x86_64: win_amd64}
  where:
    named: Make the companion wheel
    on-path: With its Python first on PATH, make the companion wheel
    anywhere: Make the companion wheel on any machine, such as a laptop
  root: |
    On a Jetson only root may trace, so run your program from this shell:
      sudo -E env "PATH=$PATH" "LD_LIBRARY_PATH=$LD_LIBRARY_PATH" bash --norc

# The rows whose `when` holds give the recipes to try, in order. `when` has a regular expression for each fact.
# The recipe follows the user's CUDA within `cuda`, and the user's Python unless `python` is `fixed`.
builds:
  - {when: {l4t: '32'}, recipe: jetson-agx-jp4, where: on the board}
  - {when: {l4t: '35'}, recipe: jetson-agx, where: on the board}
  - {when: {l4t: '36'}, recipe: jetson-orin, where: on the board, cuda: '>=12.2,<12.7'}
  - {when: {l4t: '38'}, recipe: jetson-thor, where: on the board}
  - {when: {l4t: '39'}, recipe: jetson-thor, where: on the board, set: [cuda.version=13.2]}
  - when: {platform: windows, machine: x86_64}
    recipe: windows-cuda11
    where: where Visual Studio and CUDA 11.8 are installed
    python: fixed
    cuda: '==11.8'
  - {when: {platform: windows, machine: x86_64}, recipe: windows-cuda12, where: where Visual Studio and CUDA 12 are installed, cuda: '>=12,<13', python: fixed}
  - {when: {machine: x86_64, torch: '2\.6\.0\+debian(?!12).*'}, recipe: debian-cuda12, where: in a container, flags: [--container], python: fixed}
  - {when: {platform: linux|wsl, machine: x86_64, python: '|3\.11', torch: '|2\.6\.0.*'}, recipe: debian-cuda11, where: in a container, flags: [--container], python: fixed}
  - {when: {platform: linux|wsl, machine: x86_64}, recipe: linux-x86-cuda11, where: in a container, flags: [--container], cuda: '>=11,<12'}
  - {when: {platform: linux|wsl, machine: x86_64}, recipe: linux-x86-cuda12, where: in a container, flags: [--container], cuda: '>=12,<13'}
  - {when: {platform: linux|wsl, machine: x86_64}, recipe: linux-x86-cuda13, where: in a container, flags: [--container], cuda: '>=13,<14'}

# By release of L4T: what tells a JetPack apart, with the newest CUDA first. `torch` is what NVIDIA built for it,
# and `official` the first of PyTorch's own wheels that runs on it.
jetpacks:
  '32': {name: JetPack 4, capabilities: [5.3, 6.2, 7.2], cuda: [10.2, 10.0], python: 3.6, torch: '<1.11'}
  '35': {name: JetPack 5, capabilities: [7.2, 8.7], cuda: [11.4], python: 3.8, torch: '>=1.12,<2.2'}
  '36': {name: JetPack 6, capabilities: [8.7], cuda: [12.6, 12.2], python: 3.10, torch: '>=2.2'}
  '38': {name: JetPack 7.0 and 7.1, capabilities: [11.0], cuda: [13.0], python: 3.12, torch: '>=2.8', official: 2.11}
  '39': {name: JetPack 7.2, capabilities: [8.7, 11.0], cuda: [13.2], python: 3.12, torch: '>=2.8', official: 2.15}
