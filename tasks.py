"""Makes `invoke COMMAND` work in a checkout."""

from buildkit.cli import namespace

__all__ = ["namespace"]
