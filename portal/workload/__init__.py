"""Each reader's daily log of slides and hours, and their personal limits."""
