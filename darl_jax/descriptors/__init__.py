"""Behaviour descriptors: the contact descriptor, and user-defined ones."""
