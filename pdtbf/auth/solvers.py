"""Who reads a login form's CAPTCHA: the operator, or a function that the config names."""

import io
import mimetypes
import os
import runpy
import shutil
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from pdtbf.base import log
from pdtbf.base.errors import ConfigError, PdtbfError
from pdtbf.config.schema import Config
from pdtbf.parse.functions import find_module

# Given the image and its Content-Type.
Solver = Callable[[bytes, str], str]
_SAFE_TO_OPEN = ("image/png", "image/jpeg", "image/gif", "image/webp", "image/bmp")
_MAX_COLUMNS = 100


def load_solver(config: Config, folder: Path) -> Solver:
    name = config.login.captcha.solver if config.login else None
    if name is None:
        return lambda image, content_type: _ask_operator(image, content_type, Path(config.state_dir))
    key = ("login", "captcha", "solver")
    module, _, function_name = name.partition(":")
    path = find_module(module, folder)
    if path is None or not function_name:
        raise ConfigError(f"write FILE:FUNCTION, such as solver:solve for a solver.py in {folder}", key)
    try:
        function = runpy.run_path(str(path))[function_name]
    except (Exception, SystemExit) as error:
        raise ConfigError(f"cannot load {function_name} from {path}: {type(error).__name__}: {error}", key) from error

    def solve(image: bytes, content_type: str) -> str:
        try:
            return str(function(image))
        except (Exception, SystemExit) as error:
            raise PdtbfError(f"The CAPTCHA solver {name} failed: {type(error).__name__}: {error}") from error

    return solve


def _ask_operator(image: bytes, content_type: str, folder: Path) -> str:
    kind = content_type.partition(";")[0].strip().lower()
    path = folder / f"captcha{(kind.startswith('image/') and mimetypes.guess_extension(kind)) or '.img'}"
    path.write_bytes(image)
    try:
        with log.prompting:
            log.say(f"The login form shows a CAPTCHA, saved as {path}")
            if log.is_terminal():
                _show(image, path if kind in _SAFE_TO_OPEN else None)
            log.write("Type what it says: ")
            answer = sys.stdin.readline() if sys.stdin else ""
    finally:
        path.unlink(missing_ok=True)
    if not answer:
        raise PdtbfError(
            "Nobody is there to answer the CAPTCHA. Run pdtbf in a terminal, name a function in "
            "login.captcha.solver, or log in with a browser and give its cookies in auth.cookies_file."
        )
    return answer.strip()


def _show(image: bytes, path: Path | None) -> None:
    if find_spec("PIL") is not None and (picture := as_blocks(image)):
        log.write(picture)
    elif path and (sys.platform == "darwin" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        import click

        click.launch(str(path))
    else:
        log.say("To see it here, install the `captcha` extra.")


def as_blocks(image: bytes) -> str | None:
    """The image in coloured half blocks, two pixels to a character, which works over SSH too."""
    from PIL import Image

    try:
        source = Image.open(io.BytesIO(image), formats=["PNG", "JPEG", "GIF", "WEBP", "BMP"])
        source.thumbnail((min(_MAX_COLUMNS, shutil.get_terminal_size().columns), _MAX_COLUMNS))
        layer = source.convert("RGBA")
    except (OSError, ValueError, Image.DecompressionBombError):
        return None
    picture = Image.new("RGB", (layer.width, layer.height + layer.height % 2), "white")
    picture.paste(layer, mask=layer)
    data, width = picture.tobytes(), picture.width

    def colour(x: int, y: int) -> str:
        return ";".join(map(str, data[3 * (y * width + x) :][:3]))

    return "".join(
        "".join(f"\x1b[38;2;{colour(x, y)};48;2;{colour(x, y + 1)}m▀" for x in range(width)) + "\x1b[0m\n"
        for y in range(0, picture.height, 2)
    )
