"""Networks, and the spaces that their rows live in."""
