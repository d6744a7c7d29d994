"""From confirmed labels to the next live model."""
