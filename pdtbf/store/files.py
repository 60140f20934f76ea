"""`files_dir`. A file is written in a hidden folder of it, and gets its name only once it is whole and on disk."""

import errno
import hashlib
import os
import shutil
from pathlib import Path

from pdtbf.base.errors import PdtbfError
from pdtbf.base.files import file_path
from pdtbf.config.schema import Config


def is_out_of_room(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


def lack_of_room(place: object) -> str:
    return f"there is no room for a file in {place}; make room on its disk, and the crawl goes on"


class FileFolder:
    def __init__(self, config: Config) -> None:
        self.path = Path(config.files_dir)
        # Several crawls may share the folder.
        self.partial = self.path / f".partial-{hashlib.sha256(os.fsencode(config.state_dir)).hexdigest()[:8]}"

    def prepare(self) -> None:
        """Before any worker has a lease. A full disk is left for the downloads to wait for."""
        self.tidy()
        try:
            self.partial.mkdir(parents=True)
        except OSError as error:
            if not is_out_of_room(error):
                raise PdtbfError(
                    f"Cannot write to {self.path} ({error.strerror}). Set files_dir to a folder that you may write to."
                ) from error

    def tidy(self) -> None:
        shutil.rmtree(self.partial, ignore_errors=True)

    def has(self, url: str) -> bool:
        return os.path.isfile(self._place_of(url))

    def partial_file(self, name: str) -> Path:
        self.partial.mkdir(parents=True, exist_ok=True)
        return self.partial / name

    def publish(self, partial: Path, url: str) -> None:
        """It may block for seconds."""
        with partial.open("r+b") as file:
            os.fsync(file)
        place = self._place_of(url)
        os.makedirs(os.path.dirname(place), exist_ok=True)
        os.replace(partial, place)

    def _place_of(self, url: str) -> bytes:
        # In UTF-8, as records spell it, whatever the locale.
        return os.path.join(os.fsencode(self.path), file_path(url).encode())
