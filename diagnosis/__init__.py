"""Pixels to scores. A plain library that knows nothing of Django."""
