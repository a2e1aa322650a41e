"""Sharing a study through a git remote."""
