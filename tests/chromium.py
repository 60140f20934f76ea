"""For tests whose crawls render."""

import os

import pytest

from pdtbf.base.errors import UsageError, require
from pdtbf.render import find_chromium


def need_chromium():
    try:
        require("playwright", "browser", "This test")
        find_chromium()
    except UsageError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))
