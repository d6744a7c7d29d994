"""Measuring the site at the size of a large lab, and under the load of a busy one."""
