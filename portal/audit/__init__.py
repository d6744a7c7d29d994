"""Who viewed, changed, signed and exported what."""
