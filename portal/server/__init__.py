"""Running the site and its workers."""
