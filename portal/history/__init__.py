"""What is known of a patient from elsewhere, and what the lab advises after each result."""
