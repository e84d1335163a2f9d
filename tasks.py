"""Makes `invoke COMMAND` work in a checkout."""

from buildkit.cli import collect

namespace = collect()
