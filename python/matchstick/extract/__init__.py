"""Writes the user's own functions, classes, objects and ops as source that stands alone."""
