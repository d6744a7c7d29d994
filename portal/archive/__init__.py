"""Old cases with known results, which teach and prove a model and are never on the worklist."""
