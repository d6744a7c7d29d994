"""Storing an image, analysing it exactly once, and keeping what the model found."""
