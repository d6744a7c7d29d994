"""From a file to pixels that can be judged: reading, scale, preparation and quality."""
