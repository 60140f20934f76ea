"""The price catalog. It imports the crawler, never the reverse; its interface is `pdtbf catalog` and HTTP."""
