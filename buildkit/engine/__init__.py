"""Runs stages on a machine, skips those whose work stands, and resumes."""
