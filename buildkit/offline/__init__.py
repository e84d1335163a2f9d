"""Fills a cache for a machine with no network."""
