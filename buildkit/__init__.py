"""Build, audit and retrofit PyTorch so that its profiler shows GPU kernels."""
