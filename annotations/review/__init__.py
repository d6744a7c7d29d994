"""The gallery, readers' labels, and what follows from them."""
