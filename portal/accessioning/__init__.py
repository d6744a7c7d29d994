"""Registering patients and orders, and correcting what was misfiled."""
