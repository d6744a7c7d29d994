"""The lab and its doors: pages, REST API, commands and tasks."""

__version__ = "0.2.0"
