"""Cases to try the product on, with no real patient in them."""
