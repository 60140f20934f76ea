"""The catalog's database, on SQLite or PostgreSQL."""
