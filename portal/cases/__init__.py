"""Patients, their cases, and the slides that belong to a case."""
