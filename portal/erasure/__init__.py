"""Removing every trace of a patient. Start with erasing.py."""
