"""Attacks on scrambled pictures. None is told the scheme or the key."""
