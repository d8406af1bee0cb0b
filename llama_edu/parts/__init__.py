"""Putting other modules in the place of a model's own, and telling whether that has been done."""
