"""Finds products by their names and their public offers' titles, on the database's own full-text index."""
