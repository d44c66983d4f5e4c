"""Classifiers, as games of one player."""
