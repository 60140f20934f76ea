"""What the user sees of a crawl, while it runs and afterwards."""
