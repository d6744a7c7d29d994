"""The review screen: what a reader sees of a case, and what a reader does to its cells."""
