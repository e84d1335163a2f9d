from buildkit.machine.systems.msvc import VSWHERE, msvc_environment

__all__ = ["VSWHERE", "msvc_environment"]
