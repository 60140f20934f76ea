"""What a person decides. Nothing here creates a shop, an offer or a snapshot."""
