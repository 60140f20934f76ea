"""The price catalog at 100,000 offers: `python -m bench.catalog`."""
