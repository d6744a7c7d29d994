"""The manual, served by the lab's own server."""
