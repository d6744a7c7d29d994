"""Honest figures: nothing is scored on a group that it was fitted on."""
