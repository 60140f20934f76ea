"""`fetch.warc`: the fetched pages as WARC files. Importing this package loads no optional library."""

import os
from pathlib import Path

from pdtbf.config.schema import Fetch
from pdtbf.errors import ConfigError
from pdtbf.extras import require


def check_archive(fetch: Fetch) -> None:
    if fetch.warc is None:
        return
    require("warcio", "warc", "fetch.warc")
    folder = Path(fetch.warc)
    if folder.name.lower().endswith((".warc", ".warc.gz")):
        raise ConfigError("names a folder for numbered .warc.gz files; write one such as 'archive'", ("fetch", "warc"))
    nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise ConfigError(f"{nearest} is not a folder that you may write to; choose another", ("fetch", "warc"))
