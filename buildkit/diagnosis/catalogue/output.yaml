# The causes that a log or a trace can show. Findings come in this order.
# Each file of this folder has the same form: groups, and in each group its causes.
#
#   summary   what is wrong, in one sentence
#   fix       what to do: a step, or a list of steps. Indented lines are commands that work as printed.
#             Without it, the code that finds the cause supplies one, or `routes` do
#   jetson, wsl, windows, macos, linux   replace `fix` on that platform
#   routes    the ways to a PyTorch that traces, from routes.yaml, that may mend it
#   unless    facts that rule it out as a candidate
#   needs     the fact without which no route can be chosen
#
# `{name}` takes a value from the log, the situation or the caller. A step is left out when one of its values
# is unknown, unless that has a default: `{name|default}`. So is one that exports, or passes as
# a --no-... flag, the very setting that the log shows. The cheapest step comes first.

any:
  unknown-failure:
    summary: Something failed, and no rule knows why.

build:
  disk-full:
    summary: A disk is full.
    fix: |
      nvcc writes large temporary files, so check the temporary folder too:
        df -h . "${TMPDIR:-/tmp}"
      Free about 30 GB, or move TMPDIR and the build (--workdir) to a larger disk.
    windows: Free about 30 GB, or move TEMP, TMP and the build (--workdir) to a larger drive.

  compiler-oom:
    summary: The compiler ran out of memory.
    fix:
      - &fewer-jobs |
        Allow 2 to 4 GB a job. Run the build again with --jobs {jobs} or, if you build by hand, after:
          export MAX_JOBS={jobs}
      - &no-flash |
        Flash attention takes the most memory, and can be left out:
          export USE_FLASH_ATTENTION=0
      - |
        Or add swap on a real disk, since zram takes the same memory:
          sudo fallocate -l 16G /swapfile && sudo chmod 600 /swapfile && sudo mkswap /swapfile && sudo swapon /swapfile
    wsl:
      - *fewer-jobs
      - *no-flash
      - Or raise memory= and swap= under [wsl2] in %UserProfile%\.wslconfig, and run `wsl --shutdown`.
    windows: |
      Run the build again with fewer jobs (--jobs, or MAX_JOBS by hand), from the x64 Native Tools prompt. If that
      is not enough, enlarge the paging file.

  compiler-crash:
    summary: The compiler or linker crashed.
    fix: |
      Run the build again: a crash that moves to another file points to memory or hardware instead. If the same
      file crashes it, use another version of the compiler (for nvcc, of CUDA), and delete build/CMakeCache.txt.

  windows-path-too-long:
    summary: A path passes Windows' limit of 260 characters.
    unless: [linux, jetson, macos]
    fix: |
      Work in a short folder (for `build`, add --workdir C:\w), and let git use long paths:
        git config --global core.longpaths true

  clock-skew:
    summary: Source files are dated in the future.
    fix: |
      Set the clock, then run this in the source:
        find . -type f -newermt now -exec touch {} +

  missing-submodule:
    summary: A submodule is missing or empty.
    fix: |
      GitHub's source archives hold none. In a git clone, run:
        git submodule sync --recursive && git submodule update --init --recursive --force

  missing-program:
    summary: A program that the build needs is not on PATH.
    fix: |
      On Debian and Ubuntu, this installs the usual ones:
        sudo apt install build-essential cmake ninja-build git
    windows: |
      Install Visual Studio's "Desktop development with C++", and build from its x64 Native Tools prompt. CMake
      and ninja come from pip:
        {python} -m pip install "cmake<4" ninja

  development-files-missing:
    summary: A library's headers or link file are missing.
    fix:
      - &without |
        If you can do without {owner}, delete the build folder's CMakeCache.txt and build after:
          export {switch}
      - Install the library's development package or add its folder to the search path, and delete build/CMakeCache.txt.
      - |
        On Debian and Ubuntu:
          sudo apt install {package}
    windows: &on-windows
      - If you can do without {owner}, build with {switch}.
      - Put a copy of {owner|the library} that fits first on INCLUDE and LIB, and delete build\CMakeCache.txt.

  cuda-files-missing:
    summary: The build lacks a part of the CUDA toolkit.
    fix:
      - |
        If the toolkit is installed, name it, and delete the build folder's CMakeCache.txt:
          export CUDA_HOME=/usr/local/cuda
      - |
        pip's and conda's runtime packages, and runtime images, are not a whole toolkit. Install one, or use a -devel
        image. Where there is no driver, libcuda is in the toolkit's lib64/stubs.
    windows: Install the whole toolkit, and point CUDA_PATH at it.

  torch-headers-missing:
    summary: The build does not find PyTorch's headers or libraries.
    fix: |
      Give the build the folders that this prints. If they lack the file, the source is for another release of
      PyTorch, or this install was stripped of its headers.
        {python} -c "from torch.utils.cpp_extension import *; print(include_paths(), library_paths())"

  library-too-old:
    summary: A library is too old for this source.
    fix:
      - &wanted PyTorch {building} needs {owner} {wanted}.
      - *without
      - Use a newer {owner|one}, see that no older copy comes first on the search path, and delete build/CMakeCache.txt.
    windows: *on-windows

  library-too-new:
    summary: A library is too new for this source.
    fix:
      - *wanted
      - *without
      - Build a newer release of this source or adapt the line, or use an older {owner|library} and delete build/CMakeCache.txt.
    windows: *on-windows

  library-for-another-machine:
    summary: A library is for another kind of CPU.
    fix: |
      Install the {owner|one} that is made for this machine, and delete build/CMakeCache.txt. `file -L` shows what a
      library is for, and `uname -m` what it should be.
    windows: Build from the x64 Native Tools prompt, with a 64-bit Python and 64-bit libraries.

  warning-as-error:
    summary: The compiler only warned, and the build makes warnings errors.
    fix:
      - It is {part} that asks for this. Newer compilers add warnings, some of them false.
      - |
        Turn this warning off, delete the build folder's CMakeCache.txt and build again:
          export CXXFLAGS=-Wno-{warning} CFLAGS=-Wno-{warning}
      - Or take -Werror (for MSVC, /WX) out of that part's flags, or use an older compiler.

  build-isolation:
    summary: pip builds in an environment of its own, which hides the installed PyTorch.
    fix: Run the same install again with --no-build-isolation. PyTorch, setuptools and wheel must be installed first.

  unsupported-host-compiler:
    summary: This CUDA refuses the host compiler.
    fix:
      - Use a newer CUDA, or a compiler that this one accepts, and delete build/CMakeCache.txt.
      - |
        It accepts gcc {gcc}:
          sudo apt install g++-{gcc} && export CC=gcc-{gcc} CXX=g++-{gcc} CUDAHOSTCXX=g++-{gcc}
    windows: |
      MSVC 14.40 and later need CUDA 12.4. Add the v142 toolset in the Visual Studio Installer, delete
      build\CMakeCache.txt and build from a prompt set up with:
        vcvarsall.bat x64 -vcvars_ver=14.29

  host-compiler-too-old:
    summary: The compiler is too old for this PyTorch.
    fix:
      - First see that the build passes -std=c++{standard}, and no older standard after it.
      - PyTorch {building} needs gcc {gcc_range}.
      - |
        Choose a newer one that your CUDA accepts, and delete build/CMakeCache.txt:
          sudo apt install g++-{other_gcc} && export CC=gcc-{other_gcc} CXX=g++-{other_gcc} CUDAHOSTCXX=g++-{other_gcc}
    windows: |
      Install Visual Studio 2019 or later, delete build\CMakeCache.txt and build from its x64 Native Tools prompt.

  host-compiler-too-new:
    summary: The compiler is too new for this PyTorch.
    fix:
      - PyTorch {building} needs gcc {gcc_range}.
      - |
        Build a newer PyTorch, or choose an older compiler and delete build/CMakeCache.txt:
          sudo apt install g++-{other_gcc} && export CC=gcc-{other_gcc} CXX=g++-{other_gcc} CUDAHOSTCXX=g++-{other_gcc}

  cuda-toolkits-mixed:
    summary: Two versions of CUDA are in use at once.
    fix: |
      Point CUDA_HOME, CUDA_PATH, CUDACXX and PATH at one toolkit (for an extension, of the version that PyTorch
      was built with), take any separate copy of CUB off the include path, and delete build/CMakeCache.txt.

  nvcc-libstdcxx-incompatible:
    summary: nvcc cannot parse this system's C or C++ headers.
    fix: |
      Use a newer CUDA (11.6.2 or later for gcc 11) or an older compiler, and delete build/CMakeCache.txt:
        sudo apt install g++-{other_gcc} && export CC=gcc-{other_gcc} CXX=g++-{other_gcc} CUDAHOSTCXX=g++-{other_gcc}
      If the header is glibc's, build on an older system, as `build` does with --container.

  cuda-too-old:
    summary: This source needs a newer CUDA.
    fix:
      - &cuda-range PyTorch {building} needs CUDA {cuda_range}.
      - &own-cuda An extension should use the CUDA that its PyTorch was built with, which is {own_cuda}.
      - &other-cuda |
        Install a toolkit that fits, point CUDA_HOME and CUDA_PATH at it and delete build/CMakeCache.txt, or build a
        release of the source that suits this one.
    jetson:
      - *cuda-range
      - JetPack fixes the version of CUDA, so build a PyTorch that suits it.
    routes: [build]

  cuda-too-new:
    summary: This CUDA is newer than this source supports.
    fix: [*cuda-range, *own-cuda, *other-cuda]
    routes: [build]

  unsupported-python:
    summary: This PyTorch or recipe does not support this Python.
    fix:
      - PyTorch {building} needs Python {python_range}.
      - Use another Python, or another PyTorch.

  unsupported-gpu-arch:
    summary: The toolkit or PyTorch does not know a GPU architecture.
    fix:
      - This PyTorch's {builder} has a fixed list of architectures, which lacks {refused}. Newer releases have longer lists.
      - |
        If your GPU is {capability}, build for it alone:
          export TORCH_CUDA_ARCH_LIST={capability}
      - |
        If your GPU is {refused}, build for an older one that the toolkit knows, whose code it can run:
          export TORCH_CUDA_ARCH_LIST={older_arch}+PTX
      - |
        Otherwise take {refused|it} out of TORCH_CUDA_ARCH_LIST. To keep it, use a CUDA and a PyTorch of that GPU's own time.
        These show your GPU, and what the toolkit knows:
          nvidia-smi --query-gpu=compute_cap --format=csv
          nvcc --list-gpu-arch

  nccl-on-jetson:
    summary: NCCL does not build for a Jetson's GPU.
    fix:
      - |
        Turn it off, as the Jetson recipes do:
          export USE_NCCL=0
      - Delete build/CMakeCache.txt, or the old setting stays in force.

  cupti-headers-too-old:
    summary: Kineto uses names that these CUPTI headers lack.
    fix: |
      Build with a newer CUDA (cudaLaunchKernelExC needs 11.8) or an older PyTorch. If the toolkit is new enough,
      an older cupti.h comes first on the include path:
        grep CUPTI build/CMakeCache.txt

  cmake4-policy:
    summary: CMake 4 refuses the old projects in third_party.
    fix: |
      Set CMAKE_POLICY_VERSION_MINIMUM=3.5, or use CMake 3:
        {python} -m pip install "cmake<4"

  cmake-too-old:
    summary: CMake is too old for this PyTorch.
    fix: |
      Install a newer one in the build's Python environment:
        {python} -m pip install "cmake>={cmake|3.27},<4"

  setuptools-too-new:
    summary: This PyTorch uses parts of setuptools that were removed.
    fix: |
      Install an older one; PyTorch 1.10 and older need 59.5.0:
        {python} -m pip install "setuptools<70"

  nvtoolsext-missing:
    summary: The old NVTX library is missing.
    fix:
      - Install the toolkit's NVTX package, or use PyTorch 2.5 or later, which needs only headers.
      - |
        From NVIDIA's apt repository:
          sudo apt install cuda-nvtx-{apt_cuda}
    windows: |
      Use PyTorch 2.5 or later, or run the CUDA 11.8 installer, choose only "Nsight NVTX" and set:
        $env:NVTOOLSEXT_PATH = "C:\Program Files\NVIDIA Corporation\NvToolsExt"

  relocation-overflow:
    summary: A library grew past what the linker can address.
    fix: |
      Set TORCH_CUDA_ARCH_LIST to your GPU's alone, compress the GPU code and leave out debug data:
        export TORCH_NVCC_FLAGS="-Xfatbin -compress-all" DEBUG=0
    windows: |
      Set TORCH_CUDA_ARCH_LIST to your GPU's alone, compress the GPU code and leave out debug data:
        $env:TORCH_NVCC_FLAGS = "-Xfatbin -compress-all"; $env:DEBUG = 0

  static-cupti-breaks-exceptions:
    summary: With some linkers, static CUPTI stops C++ exceptions from being caught.
    fix:
      - |
        Link the shared library:
          export USE_CUPTI_SO=1
      - Delete build/CMakeCache.txt, or the old setting stays in force.

configure:
  cuda-not-detected:
    summary: Configure did not use a CUDA toolkit.
    fix:
      - &name-toolkit |
        Name it in both variables, since a stale CUDA_PATH beats CUDA_HOME:
          export CUDA_PATH=/usr/local/cuda CUDA_HOME=/usr/local/cuda USE_CUDA=1 PATH=/usr/local/cuda/bin:$PATH
      - &whole-toolkit The folder must hold bin/nvcc. Then delete build/CMakeCache.txt.
    jetson:
      - *name-toolkit
      - *whole-toolkit
      - |
        On JetPack 4, containers get it only under the nvidia runtime. On the board, install it with:
          sudo apt install nvidia-jetpack
    windows: Install one after Visual Studio, point CUDA_PATH at it and delete build\CMakeCache.txt.
    macos: &mac There is no CUDA for macOS. Trace GPU kernels on Linux or Windows with an NVIDIA GPU.

  cupti-not-found-at-configure:
    summary: Configure did not find CUPTI, so the build cannot trace kernels.
    fix:
      - |
        PyTorch looks only inside the toolkit, and ignores CUPTI variables in the environment. It misses Debian's
        and Ubuntu's libcupti-dev, whose paths `build` hands to CMake.
      - &install-cupti |
        For NVIDIA's toolkit, install it and make CMake forget the miss:
          sudo apt install cuda-cupti-dev-{apt_cuda} && export USE_CUPTI_SO=1 && rm -f build/CMakeCache.txt
    jetson:
      - JetPack has it in the package cuda-cupti-dev, with CUDA's version added to the name.
      - *install-cupti
    windows: |
      PyTorch 2.6 and older turn CUPTI off under MSVC, whatever is installed. Later ones need
      %CUDA_PATH%\extras\CUPTI, a component of the CUDA installer.
    routes: [build]

  stale-cmake-cache:
    summary: CMake's cache holds an earlier run's answers.
    fix: |
      After one miss, CMake never looks for a library again. Delete the cache, then configure again:
        rm build/CMakeCache.txt

import:
  incompatible-wheel:
    summary: This wheel is for another Python or another platform.
    fix:
      - Its name says that it is for Python 3.{wheel_python} on {wheel_platform}.
      - |
        Use a wheel whose name has this Python's version and platform, which this prints:
          {python} -c "import sys, sysconfig; print(sys.version, sysconfig.get_platform())"
        If they do match, pip is too old to know the tag:
          {python} -m pip install --upgrade pip

  no-matching-wheel:
    summary: The index has no such PyTorch for this Python and platform.
    fix: |
      Each release is for a few 64-bit versions of Python, and versions with +cu are only on PyTorch's own index.
      This prints what pip is looking for:
        {python} -c "import sys, sysconfig; print(sys.version, sysconfig.get_platform())"
    routes: [official-wheel, build]

  torch-not-installed:
    summary: This Python has no PyTorch.
    fix: If it is installed elsewhere, activate that environment.
    routes: [official-wheel, build]

  python-package-missing:
    summary: A Python package is missing.
    fix: |
      Install it for the very Python that failed:
        {python} -m pip install {pip_package|-r requirements.txt}

  pip-out-of-memory:
    summary: pip ran out of memory while caching a wheel.
    fix: [Run the same pip command again with --no-cache-dir., 'If that is not enough, add memory or swap.']

  imported-from-source-folder:
    summary: Python imported a source checkout, not the installed package.
    fix: Change to a folder that holds no `torch` folder, and import it again.

  library-shadowing:
    summary: Another copy of a library loads ahead of PyTorch's.
    fix: |
      Try without the loader's variables, then take the CUDA and stubs folders out of them:
        env -u LD_LIBRARY_PATH -u LD_PRELOAD torch-buildkit verify
      If that fails too, reinstall torch, so that its nvidia-* packages have the versions that it pins.
    windows: |
      Take other CUDA, cuDNN and conda folders out of PATH, and import torch before Qt and other GPU
      libraries. An old Visual C++ runtime fails in the same way; this updates it:
        winget install Microsoft.VCRedist.2015+.x64

  libcupti-not-found:
    summary: The loader cannot find CUPTI's library.
    fix:
      - It needs {library}, and no other version will do.
      - |
        If the toolkit has it:
          export LD_LIBRARY_PATH=/usr/local/cuda/extras/CUPTI/lib64:$LD_LIBRARY_PATH
        Otherwise install CUPTI for CUDA {version|of that version}: the package is cuda-cupti in NVIDIA's apt repository and
        in conda, and nvidia-cuda-cupti-cu11 or -cu12 in pip.
    jetson:
      - Use a wheel that was built for this JetPack, and install JetPack's cuda-cupti package.
      - |
        For this one:
          sudo apt install cuda-cupti-{apt_cuda} && sudo ldconfig
    windows: &dll
      - The error names the DLL that was being loaded; the missing one is usually among those that it needs.
      - '{fbgemm} of PyTorch 2.4.0 needs libomp140.x86_64.dll, which only Visual Studio brings. 2.4.1 and later do not.'
      - 'Copy {cupti_dll} from %CUDA_PATH%\extras\CUPTI\lib64 into torch\lib, since `import torch` never looks there.'
      - |
        If it is vcruntime or msvcp, install the Visual C++ Redistributable:
          winget install Microsoft.VCRedist.2015+.x64
      - |
        In a Visual Studio prompt, this lists what the DLL needs. Copy the missing one into torch\lib:
          dumpbin /dependents "{dll_path}"

  paging-file-too-small:
    summary: Windows cannot reserve memory for PyTorch's DLLs.
    fix: |
      Use fewer DataLoader workers, or enlarge the paging file under Advanced > Virtual memory in:
        SystemPropertiesPerformance.exe

  windows-dll-missing:
    summary: Windows cannot find a DLL that PyTorch needs.
    fix: *dll

  cuda-library-not-found:
    summary: The loader cannot find this version of an NVIDIA library.
    fix:
      - &not-in-toolkit |
        {library} is part of {product}, which does not come with the toolkit. Install {product} from NVIDIA.
      - &find-library |
        If this finds the file, add its folder to LD_LIBRARY_PATH:
          find /usr /opt ~ -name '{library}' 2>/dev/null
      - |
        If PyTorch came from pip, reinstall it with its dependencies. A build that uses the system's CUDA, as a
        Jetson's does, needs the very version that it was built for.
    jetson:
      - *not-in-toolkit
      - |
        The wheel must be for this JetPack. A JetPack 4 container gets CUDA only from the board, through Docker's
        nvidia runtime: start it with `--runtime nvidia`, and for `docker build` set "default-runtime": "nvidia"
        in /etc/docker/daemon.json.
      - *find-library

  library-not-found:
    summary: The loader cannot find a library.
    fix:
      - Install the package that holds {library|it}, in the version that the name gives.
      - |
        On Debian and Ubuntu:
          sudo apt install {package}
      - *find-library

  glibc-too-old:
    summary: This binary needs a newer glibc.
    fix: |
      glibc cannot be upgraded alone. Use a newer system or container, an older wheel, or one built on this system.
      This shows the version here:
        ldd --version
    routes: [build]

  libstdcxx-too-old:
    summary: This binary needs a newer C++ runtime.
    fix: |
      If the libstdc++ that the line names is conda's, update it; if it is the system's, import torch first in a
      conda environment that has a newer one, or use a wheel built on this system:
        conda install -c conda-forge libstdcxx-ng

  extension-mismatch:
    summary: An extension, such as torchvision, was built for another PyTorch.
    fix: |
      Install the release that goes with this PyTorch, from the same source, or build the extension again against
      it, with the -D_GLIBCXX_USE_CXX11_ABI that torch.compiled_with_cxx11_abi() gives.
      For a PyTorch that this tool builds, name torchvision and torchaudio under `extras` in the recipe.

  library-mismatch:
    summary: A library lacks a symbol that another one needs.
    fix:
      - The symbol is from {owner}. The copy that loads lacks it, or none is linked.
      - |
        On Debian and Ubuntu, this installs a whole one:
          sudo apt install {package}
      - |
        Two packages may come from different builds. Reinstall both from one source, and try without LD_LIBRARY_PATH
        and LD_PRELOAD.
      - |
        This shows which copy of each library the loader takes, and what stays undefined:
          ldd -r {library_path}

  distributed-not-built:
    summary: This PyTorch is built without torch.distributed.
    fix: Test torch.distributed.is_available() before the call, or use a PyTorch that has it.
    routes: [official-wheel, build]

  feature-not-built:
    summary: This PyTorch is built without a feature that the program uses.
    fix:
      - In place of {backend}, use init_process_group("gloo") if torch.distributed.is_gloo_available().
      - For {libuv}, set the variable USE_LIBUV to 0.
      - |
        For {feature|this feature} itself, use a PyTorch that has it, or build one with it turned on and its library installed.
        The official wheels for Linux have nearly every feature but MPI; those for Windows and macOS have no NCCL.

  triton-unusable:
    summary: torch.compile needs a Triton that fits this PyTorch and GPU.
    fix:
      - &eager To go on without it, pass backend="aot_eager" to torch.compile, or set TORCHDYNAMO_DISABLE to 1.
      - |
        Triton needs a GPU of 7.0 or newer, and a wheel built from source does not bring it. Install the release that
        PyTorch pins in .ci/docker/triton_version.txt.
      - |
        For this PyTorch:
          {python} -m pip install "triton=={triton}.*"
      - |
        If Triton's own assembler does not fit the driver or the GPU, give it the toolkit's:
          export TRITON_PTXAS_PATH=/usr/local/cuda/bin/ptxas
    windows: [*eager, Triton has no official build for Windows. Use WSL or the community's triton-windows.]

  mkl-too-new:
    summary: MKL 2024.1 and later are too new for this PyTorch.
    fix: |
      Go back to the last version that has it:
        conda install "mkl<2024.1"

  executable-stack:
    summary: This library asks for an executable stack, which glibc 2.41 and later refuse.
    fix: Use a newer PyTorch, or clear the mark with `patchelf --clear-execstack` on the library that the line names.

  static-tls-exhausted:
    summary: A library loaded too late to get thread-local storage.
    fix:
      - Import torch before other packages, or preload the library.
      - |
        For this one:
          export LD_PRELOAD={library_path}

  numpy2-incompatible:
    summary: PyTorch 2.2 and older neither build nor run with NumPy 2.
    unless: [since-2.3]
    fix: |
      Use PyTorch 2.3 or later, or:
        {python} -m pip install "numpy<2"

  numpy-too-old:
    summary: NumPy is older than this binary needs.
    fix: |
      Install a newer one:
        {python} -m pip install --upgrade "numpy<2"

  openblas-wrong-cpu:
    summary: The OpenBLAS in NumPy 1.19.5 mistakes a Jetson's CPU for a newer one.
    unless: [x86_64, macos]
    fix: |
      Install another version of NumPy, or name the CPU:
        export OPENBLAS_CORETYPE=ARMV8

  wheel-for-another-cpu:
    summary: A library was compiled for instructions that this CPU lacks.
    fix: |
      Use a wheel that was built for this kind of machine, or build one on it. This names the module that dies:
        {python} -X faulthandler -c "import torch"
    routes: [build]

profile:
  torch-too-old:
    summary: Kernel traces need torch.profiler, which came with PyTorch 1.8.1.
    unless: [since-profiler, new-profiler]
    routes: [official-wheel, build, nsight]

  cpu-only-build:
    summary: This PyTorch is built without CUDA.
    unless: [cuda-build, gpu-visible, gpu-work, has-cupti, cuda-calls]
    macos: *mac
    routes: [official-wheel, build]

  kineto-not-built:
    summary: This PyTorch is built without Kineto, which records kernels.
    unless: [kineto-flag, has-cupti, wheel-traces, cuda-calls, kernel-rows]
    routes: [retrofit, official-wheel, build, nsight]

  built-without-cupti:
    summary: This PyTorch is built without CUPTI, so its traces have no kernels and its GPU times are estimates.
    unless: [has-cupti, wheel-traces, cuda-calls, kernel-rows, cpu-build, other-gpu]
    macos: *mac
    routes: [retrofit, official-wheel, build, nsight]

  driver-mismatch:
    summary: The driver's kernel module and libraries differ in version.
    fix: |
      After an update of the driver, reboot. In a container, take /usr/local/cuda/compat out of LD_LIBRARY_PATH, or
      use an image whose CUDA is no newer than the one that `nvidia-smi` shows on the host.

  driver-too-old:
    summary: The driver is older than this PyTorch's CUDA.
    unless: [driver-fits]
    fix: Update it, or use a PyTorch built for at most the CUDA version that `nvidia-smi` shows.
    jetson: |
      The driver belongs to JetPack. Use a PyTorch built for this JetPack's CUDA, or the upgrade package's driver:
        export LD_LIBRARY_PATH=/usr/local/cuda/compat:$LD_LIBRARY_PATH
    routes: [official-wheel]
    needs: driver

  no-cuda-device:
    summary: The process sees no GPU, which is harmless for CPU profiling.
    unless: [gpu-visible, gpu-work, launches, kernel-rows]
    fix: |
      Check the driver:
        nvidia-smi; unset CUDA_VISIBLE_DEVICES
      Start a container with `docker run --gpus all` or `podman run --device nvidia.com/gpu=all`.
    jetson: |
      Start containers with `--runtime nvidia`. On the board itself, run this and log in again:
        sudo usermod -aG video "$USER"
    wsl: |
      Install NVIDIA's driver on Windows, and none inside WSL; then check:
        /usr/lib/wsl/lib/nvidia-smi
    windows: Check the driver with `nvidia-smi`, and clear CUDA_VISIBLE_DEVICES.
    macos: *mac

  wheel-lacks-gpu-arch:
    summary: This PyTorch holds no code for this GPU.
    fix: |
      Install or build one that does. This compares the two:
        {python} -c "import torch; print(torch.cuda.get_device_capability(), torch.cuda.get_arch_list())"
    routes: [official-wheel, build]
    needs: capability

  profiling-permission:
    summary: The driver keeps profiling for administrators.
    unless: [gpu-hidden, cpu-build, other-gpu, macos]
    fix: |
      Run as root (in a container, with --cap-add SYS_ADMIN), or allow all users and reboot:
        echo 'options nvidia NVreg_RestrictProfilingToAdminUsers=0' | sudo tee /etc/modprobe.d/nvidia-profiling.conf
      On a Jetson only root will do; on a virtual GPU, the hypervisor must allow it.
    jetson:
      - |
        This PyTorch may be sound. Check it as root:
          {verify_as_root}
      - |
        On a Jetson only root may trace. Run your program in a root shell that keeps your environment:
          sudo -E env "PATH=$PATH" "LD_LIBRARY_PATH=$LD_LIBRARY_PATH" bash --norc
        For a container, add `--runtime nvidia --cap-add SYS_ADMIN`.
    wsl: |
      On the Windows host, open NVIDIA Control Panel > Developer > Manage GPU Performance Counters and allow all
      users (Desktop > Enable Developer Settings shows that page). Then run:
        wsl --shutdown
    windows: |
      Run as administrator, or open NVIDIA Control Panel > Developer > Manage GPU Performance Counters and allow
      all users (Desktop > Enable Developer Settings shows that page).

  cupti-multiple-subscribers:
    summary: Something else holds CUPTI.
    fix: |
      Run outside Nsight, cuda-gdb and other frameworks' profilers; pause DCGM with `dcgmi profile --pause`; and
      clear these:
        unset KINETO_USE_DAEMON CUDA_INJECTION64_PATH

  cupti-unsupported-device:
    summary: This CUPTI does not support the GPU, or its mode (MIG, virtual GPU, WSL, confidential computing).
    fix: Use a PyTorch built with a CUDA at least as new as the GPU, or a whole GPU on native Linux.

  trace-invalid-json:
    summary: The trace is not valid JSON, so viewers reject it.
    fix: |
      Older releases write Windows paths and quotes into it unescaped. Profile without with_stack=True, or with a
      newer PyTorch. To save a trace whose paths are at fault, replace each backslash in it with a slash.

  records-out-of-range:
    summary: Kineto dropped GPU records whose times lie outside the profile.
    fix: |
      Call torch.cuda.synchronize() before the profile ends. If they are still dropped, CUPTI's clock and the
      host's disagree, as on WSL and on Windows before PyTorch 2.4: update the driver and PyTorch.
      CUPTI 12.6 to 13.0 loses times too, which 13.1 mends.

  records-dropped:
    summary: GPU records were dropped, so the profile is partial.
    fix:
      - '{dropped} records are missing.'
      - |
        Profile fewer steps. Or raise the limit of 128 MB: write ACTIVITIES_MAX_GPU_BUFFER_SIZE_MB=1024 into a file,
        and put its path in the variable KINETO_CONFIG.

  kernels-missing:
    summary: Some launches have no kernel, so the trace shows too little GPU time.
    fix: |
      Call torch.cuda.synchronize() on each GPU before the profile ends, and profile fewer steps. If kernels are
      still missing, profile with KINETO_LOG_LEVEL=0 and explain that output, which says why they were dropped.

  kernel-times-invalid:
    summary: Some kernels have no usable time, so the trace's GPU times are wrong.
    fix: |
      CUPTI gives no time to a kernel that has not ended, or when its device buffer is full. Call
      torch.cuda.synchronize() before the profile ends, and profile fewer steps. Times outside the window mean that
      CUPTI's clock and the host's disagree. CUPTI 12.6 to 13.0 has such a fault, so try a PyTorch for another CUDA.

  graph-not-traced:
    summary: CUPTI can miss or crash CUDA graphs that were captured before it started.
    fix:
      - Run an empty `with torch.profiler.profile():` block before the first capture.
      - |
        Keep CUPTI from being torn down between profiles:
          export TEARDOWN_CUPTI=0
      - Or use a PyTorch for CUDA 12.6 or newer, or NVIDIA's Nsight Systems.

  counters-missed-context:
    summary: The range profiler misses CUDA contexts made before the first profile.
    fix: Run an empty `with torch.profiler.profile():` block before any CUDA work.

  profiler-not-running:
    summary: The profiler was used on the wrong thread, or stopped twice.
    fix: |
      Start, step and stop it on the same thread and in the same process, and stop it only once. Its first start must
      be on the thread that imported torch. Do not nest profilers, since the inner one stops the outer one too.

  profiler-in-workers:
    summary: The profiler clashes with forked DataLoader workers.
    fix: Profile with num_workers=0, or give the DataLoader multiprocessing_context="spawn".

  profiler-already-running:
    summary: A second profiler was started inside the first.
    fix: Use one at a time, counting a framework's own and emit_nvtx. Make a new one for each profile.

  profile-not-ready:
    summary: The results were read before the profile ended, or exported twice.
    fix: |
      Read them after the `with` block. With a schedule, read them in on_trace_ready, and call prof.step() until the
      active steps have run. A trace can be exported once, and tensorboard_trace_handler does that.

  profiler-option-wrong:
    summary: The profiler lacks an option, or has a bad one.
    fix: |
      Pass the options that the line names to torch.profiler.profile. A schedule needs active of 1 or more.
      export_stacks needs with_stack=True and experimental_config=torch.profiler._ExperimentalConfig(verbose=True).

  profiler-failed:
    summary: The profiler itself failed.
    fix: |
      Turn off with_stack, record_shapes, with_flops and profile_memory, in that order: each adds code that can fail.
      Start and stop the profiler in one function, and save or copy no model while it runs. Or use a newer PyTorch.

  viewer-too-old:
    summary: TensorBoard's profiler plugin is missing or too old for this trace.
    unless: [new-viewer]
    fix: |
      Before 0.4.1 it does not know the names that PyTorch 1.13 gives to GPU events. Run this, and restart TensorBoard:
        {python} -m pip install --upgrade torch-tb-profiler

  cuda-activity-not-requested:
    summary: The profiler was not asked for the CUDA activity.
    unless: [cuda-requested]
    routes: [profiler-call]

  no-gpu-work:
    summary: Nothing ran on the GPU while the profiler recorded.
    unless: [gpu-work, launches, kernel-rows]
    fix: |
      Put the work inside the profile, and the model and data on the GPU. With a schedule, call prof.step() after each
      step, and read the results in on_trace_ready or set repeat=1: each new cycle replaces the last one's results.

  no-trace-written:
    summary: The profiler wrote no trace.
    fix: |
      Pass on_trace_ready=torch.profiler.tensorboard_trace_handler(...) with this folder. With a schedule, call
      prof.step() after each step, and run at least as many steps as wait, warmup and active add up to.

  legacy-profiler:
    summary: torch.autograd.profiler with use_cuda=True times operators, and sees no kernels.
    unless: [new-profiler]
    routes: [profiler-call]

  uncaught-exception:
    summary: The program threw a C++ exception that nothing caught.
    fix: The `what():` line says why.
