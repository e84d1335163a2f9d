"""Build, audit and retrofit PyTorch so that its profiler shows GPU kernels.

docs/architecture.md lists the functions that programs may rely on.
"""
