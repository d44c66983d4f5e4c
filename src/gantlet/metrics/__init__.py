"""Measures of usefulness, and the statistics of attacks. All of them read raw data."""
