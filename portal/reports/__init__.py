"""From findings to a signed report: the Bethesda form, sign-out, rescreen, and what a LIS receives."""
