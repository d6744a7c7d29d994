"""The REST API that the review screen itself uses."""
