"""TLS as a client: whom to trust, and what each of OpenSSL's complaints means. Both engines pass on its words."""

import re
import ssl
from enum import Enum

# OpenSSL's own list, which libcurl uses too. Python's is narrower than a browser's.
CIPHERS = "DEFAULT"
# Browsers offer no DHE, so a server can prefer it with a key that is too small and nobody notices.
CIPHERS_WITHOUT_DHE = "DEFAULT:!kDHE"
# Added to a list of ciphers, this also lets in TLS 1.0 and 1.1, small keys and SHA-1.
ANY_STRENGTH = ":@SECLEVEL=0"
# nginx completes the handshake without a client certificate, and then says this with status 400.
NGINX_WANTS_CERTIFICATE = b"No required SSL certificate was sent"
_OR_ACCEPT = "or accept the risk by naming the host in fetch.insecure_hosts"
_OWNERS_JOB = f"ask the site's owner to mend that, {_OR_ACCEPT}"
# Python names it only from 3.12.
_OP_LEGACY_SERVER_CONNECT = 0x4


class TlsProblem(Enum):
    """OpenSSL's or libcurl's words for it, ours, and the remedy. The first that matches counts."""

    OUT_OF_DATE = (
        "certificate has expired|certificate is not yet valid",
        "its certificate has expired, or is not valid yet",
        f"check this machine's clock, then ask the site's owner to renew the certificate, {_OR_ACCEPT}",
    )
    WRONG_NAME = (
        "subject name|(hostname|IP address) mismatch|unrecognized name|obtain common name",
        "it has no certificate for this name",
        f"use the name that the site's certificate lists, often the same with or without www, {_OR_ACCEPT}",
    )
    UNKNOWN_AUTHORITY = (
        "self.signed certificate",
        "its certificate comes from an authority that is not trusted",
        f"if you trust that authority, name its certificate in fetch.ca_file, {_OR_ACCEPT}",
    )
    # From the one certificate that was sent, these two causes cannot be told apart.
    UNKNOWN_ISSUER = (
        "unable to get (local )?issuer|unable to verify the first",
        "its certificate's issuer is unknown, so it leaves out an intermediate certificate or has a private authority",
        f"put the certificate of that intermediate or authority in fetch.ca_file, {_OR_ACCEPT}",
    )
    CLIENT_CERTIFICATE = (
        "certificate required|alert bad certificate|No required SSL certificate",
        "it wants a client certificate, and pdtbf sends none",
        "reach it through a proxy of your own that holds the certificate",
    )
    WEAK_DHE = ("dh key too small", "its key exchange is too weak to be safe", _OWNERS_JOB)
    WEAK_CERTIFICATE = ("key too (weak|small)|too weak", "its certificate is too weak to be safe", _OWNERS_JOB)
    # libcurl has no option that allows it.
    OLD_RENEGOTIATION = (
        "legacy renegotiation",
        "its TLS lacks secure renegotiation",
        f"{_OWNERS_JOB} and setting fetch.engine to httpx",
    )
    OLD_PROTOCOL = (
        "unsupported protocol|alert protocol version|wrong signature type|legacy sigalg",
        "its TLS is too old to be safe",
        f"ask the site's owner for TLS 1.2 or later, {_OR_ACCEPT}",
    )
    NOT_TLS = (
        "wrong version number|packet length too long|record layer failure|unknown protocol",
        "it does not speak TLS on this port",
        "write the URL with http://, or give the port on which it serves https",
    )
    # Before TLS 1.3, one alert stands for both.
    REFUSED = (
        "alert (handshake failure|insufficient security)",
        "it refused the handshake, so it wants a client certificate or has no safe cipher",
        "pdtbf sends no client certificate, but tries older ciphers if you name the host in fetch.insecure_hosts",
    )
    BAD_CA_FILE = (
        "trust anchors|certificate (verify locations|file)",
        "the trusted authorities could not be loaded",
        "check the file that fetch.ca_file or SSL_CERT_FILE names",
    )
    BAD_CERTIFICATE = ("certificate", "its certificate is not valid", _OWNERS_JOB)
    OTHER = ("", "the handshake failed", "check that a browser opens the site, or try the other fetch.engine")

    def __init__(self, pattern: str, meaning: str, remedy: str) -> None:
        self.pattern, self.meaning, self.remedy = pattern, meaning, remedy


def tls_problem(complaint: str) -> TlsProblem:
    return next(each for each in TlsProblem if re.search(each.pattern, complaint, re.IGNORECASE))


def client_context(ca_file: str | None) -> ssl.SSLContext:
    """Trusts as libcurl does, on every Python. With no file, it trusts the system's authorities."""
    context = ssl.create_default_context(cafile=ca_file)
    # Python 3.13 turns strict checks on. They refuse the authority that a plain `openssl req -x509` makes.
    context.verify_flags = context.verify_flags & ~ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


def unchecked_context() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    context.minimum_version = ssl.TLSVersion.MINIMUM_SUPPORTED
    context.options |= _OP_LEGACY_SERVER_CONNECT
    return context
