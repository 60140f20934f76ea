"""The HTTP service. It opens no connection but to its database."""
