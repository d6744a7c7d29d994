"""Finding, outlining and describing the cells of a prepared image."""
