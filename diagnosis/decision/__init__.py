"""From scored cells to an image's score and suggestion."""
