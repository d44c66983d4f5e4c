"""Synthesizers: fit a generator to protected data, and sample from it."""
