"""From a reply's bytes to records and links. Nothing here touches a socket, and only an offer's dates need a clock.

A page goes through three stages: `page` decodes it and builds its one tree on demand; `steps` select raw
values from it; `fields` and `follow` turn raw values into records and requests.
"""

from pdtbf.parse.page import Document, Extraction, RuleError
from pdtbf.parse.rules import Rules

__all__ = ["Document", "Extraction", "RuleError", "Rules"]
