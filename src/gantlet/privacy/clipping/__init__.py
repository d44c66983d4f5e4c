"""Sums of gradients that are clipped row by row."""
