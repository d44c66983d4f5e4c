"""Keyed scramblers of 8-bit pictures. None of them is encryption."""
