"""What the speed benchmark times, and what it compares the fast path with."""
