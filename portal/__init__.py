"""The lab and its doors: pages, REST API, commands and tasks."""
