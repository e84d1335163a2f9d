"""The stages of a build, one to a module."""
