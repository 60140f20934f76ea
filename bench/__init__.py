"""Times pdtbf and other crawlers on the same jobs. Run it with `make bench`."""
