"""The way in for images: submit, analyse, and what to do when that goes wrong."""
