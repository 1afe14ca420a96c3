"""Obstacles, courses and the terrain scan."""
