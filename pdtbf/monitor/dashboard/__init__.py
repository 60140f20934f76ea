"""The page and the metrics that `--dashboard` serves. Nothing imports this package without that option."""
