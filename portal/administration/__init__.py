"""A lab admin's pages and API: users, devices, the lab's details and the audit trail."""
