"""Chooses the certificate authorities that TLS is verified against."""

import os

from pdtbf.config.schema import Fetch
from pdtbf.errors import ConfigError

UNTRUSTED_HINT = "if its certificate comes from an authority of your own, name that in fetch.ca_file"


def ca_file(settings: Fetch) -> str:
    if chosen := _chosen(settings):
        return chosen[1]
    import certifi

    return certifi.where()


def check_ca_file(settings: Fetch) -> None:
    if not (chosen := _chosen(settings)):
        return
    source, path = chosen
    try:
        if source == "fetch.ca_file":
            import ssl

            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
            return
        # The environment often names the system's whole bundle, too slow to parse at every start.
        with open(path, "rb") as file:
            if b"CERTIFICATE-----" in file.read(2**20):
                return
        problem = "it holds no certificate"
    except (OSError, ValueError) as exc:
        is_unreadable = isinstance(exc, FileNotFoundError | PermissionError | IsADirectoryError)
        problem = str(exc.strerror) if isinstance(exc, OSError) and is_unreadable else "it is not valid PEM"
    raise ConfigError(
        f"{source} names {path}, which cannot be used: {problem}; "
        "name a file of PEM certificates, or unset it to trust the public authorities",
        ("fetch", "ca_file"),
    )


def _chosen(settings: Fetch) -> tuple[str, str] | None:
    if settings.ca_file:
        return "fetch.ca_file", settings.ca_file
    for name in ("SSL_CERT_FILE", "CURL_CA_BUNDLE"):
        if path := os.environ.get(name):
            return f"the environment variable {name}", path
    return None
