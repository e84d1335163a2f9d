"""Fetches a source tree, patches it, and tracks what changes in it."""
