"""Who may come in: users, roles, devices and their tokens."""
