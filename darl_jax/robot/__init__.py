"""MJCF import and morphology inference."""
