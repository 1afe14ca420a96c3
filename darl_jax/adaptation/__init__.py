"""Searching the archive for a strategy that still works on a damaged robot."""
