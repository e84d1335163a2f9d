# What `retrofit` and its companion find. output.yaml describes the form.
retrofit:
  cannot-retrofit:
    summary: No companion library can add CUPTI to this PyTorch.
    macos: There is no CUDA for macOS. Trace GPU kernels on Linux or Windows with an NVIDIA GPU.
    routes: [official-wheel, build, nsight]

  kineto-mismatch:
    summary: The Kineto source is not the one that the target was built with.

  companion-not-loaded:
    summary: The companion is there, but it did not take effect, so PyTorch went on without CUPTI.
    fix: |
      If it needs a newer glibc or libstdc++, run `retrofit` again on this machine and without --container.
      Otherwise make another PyTorch with `build`.
