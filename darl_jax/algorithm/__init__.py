"""DARL as a pure training step, with its skill sources and curriculum."""
