"""Configs that pdtbf writes itself: from the flags of `crawl` and `try`, and for `init`."""
