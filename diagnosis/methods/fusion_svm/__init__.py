"""The default method: as it is served, as its paper has it, and with our own features."""
