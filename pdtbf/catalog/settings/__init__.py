"""catalog.yaml."""

from pdtbf.catalog.settings.loader import load_settings
from pdtbf.catalog.settings.schema import Settings

__all__ = ["Settings", "load_settings"]
