"""The name that verify/verdict.py imports."""

STAYS_OFF = "GPU kernel tracing stays off"
