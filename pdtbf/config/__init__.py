"""Reading and checking a config."""

from pdtbf.config.loader import config_from_dict, load_config
from pdtbf.config.schema import Config
from pdtbf.config.source import Source

__all__ = ["Config", "Source", "config_from_dict", "load_config"]
