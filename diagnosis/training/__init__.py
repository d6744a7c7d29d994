"""Everything that needs torch. Serving needs none of it."""
