"""Attacks on synthetic tables, and the harness that holds the truth and grades them."""
