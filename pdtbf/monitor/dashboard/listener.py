"""The dashboard's socket, which is on loopback whatever `master_host` says."""

import contextlib
import os
import socket

from pdtbf.errors import PdtbfError

DEFAULT_PORT = 20080
_HOST = "127.0.0.1"


def open_listener(port: int | None) -> socket.socket:
    """With no port asked for, the default one or, if that is taken, any."""
    if port is None:
        with contextlib.suppress(OSError):
            return socket.create_server((_HOST, DEFAULT_PORT))
    try:
        return socket.create_server((_HOST, port or 0))
    except OSError as error:
        raise PdtbfError(
            f"The dashboard cannot listen on port {port} ({os.strerror(error.errno or 0)}). "
            "Give another --dashboard-port, or 0 for any free one."
        ) from error
