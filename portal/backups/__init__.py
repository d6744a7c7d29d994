"""Backups of the database and the stored files, and checks of both."""
