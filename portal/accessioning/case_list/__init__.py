"""Importing a list of orders: sheets.py finds the table, values.py reads it, importing.py files it."""
