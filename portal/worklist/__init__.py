"""Which case to read next."""
