"""Whole cases: deciding on one, and learning from those whose result is known."""
