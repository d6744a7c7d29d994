"""Learning from the lab's reviews: the Models page, its API, and the commands."""
