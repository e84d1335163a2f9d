# What `retrofit` and its companion find. output.yaml describes the form.
retrofit:
  cannot-retrofit:
    summary: No companion can add kernel tracing to this PyTorch.
    macos: There is no CUDA for macOS. Trace GPU kernels on Linux or Windows with an NVIDIA GPU.
    routes: [official-wheel, build, nsight]

  companion-not-loaded:
    summary: The companion is installed, but it could not start CUPTI, so only the CPU was traced.
    fix: |
      Do what its warning says. If the warning names no step, run `retrofit` again and install the new wheel.

  companion-incomplete:
    summary: The companion traced the GPU, but it knows that the trace lacks records or may misplace them.
    fix: |
      Do what its warning says. For dropped records, profile fewer steps, or set TORCH_CUPTI_RETROFIT_MB to
      more than the 256 megabytes that its buffers may take.
