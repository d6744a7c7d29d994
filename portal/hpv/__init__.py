"""The page of HPV tests that are needed or awaited."""
