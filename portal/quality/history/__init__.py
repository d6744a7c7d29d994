"""Bringing in the results that patients had before Cytodesk, or elsewhere."""
