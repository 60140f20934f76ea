"""Who a shop is: the hosted platforms' addresses, and the tokens that keep platforms apart."""

import hashlib
import re
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from pdtbf.base.urls import host_of, origin_of
from pdtbf.catalog.addresses import is_on_this_machine
from pdtbf.catalog.terms import Kind

LDXP_ORIGIN = "https://pay.ldxp.cn"
ORIGIN_16688 = "https://www.16688.com.cn"
_HOSTS = dict.fromkeys(("pay.ldxp.cn", "www.ldxp.cn", "ldxp.cn", "wzyp.cn", "www.wzyp.cn"), Kind.LDXP)
_HOSTS |= dict.fromkeys(("16688.com.cn", "www.16688.com.cn"), Kind.SHOP_16688)
_HOME = {Kind.LDXP: LDXP_ORIGIN, Kind.SHOP_16688: ORIGIN_16688}

SHOP_CODE = re.compile(r"[A-Za-z0-9._~-]{1,128}")
_SHOP_PATH = re.compile(rf"/shop/({SHOP_CODE.pattern})/?(?:\?.*)?")
# Each prefix, and how many hex digits of SHA-256 follow it.
_DIGESTS = {
    Kind.DUJIAO_NEXT: ("dujiao-next-", 20),
    Kind.WOOCOMMERCE: ("woocommerce-store-", 20),
    Kind.MERCHANT_JSON: ("merchant-json-", 24),
    Kind.SCHEMA_ORG: ("schema-org-", 20),
    Kind.CRAWL: ("crawl-", 20),
}
_TRACKING = re.compile(r"utm_.*|fbclid|gclid|gbraid|wbraid|msclkid|yclid|srsltid|mc_[ce]id|_ga|_gl|spm|_", re.I)
_PREFIXES = ("ldxp-", "16688-", *(prefix for prefix, _ in _DIGESTS.values()))


def platform_of(url: str) -> Kind | None:
    return _HOSTS.get(host_of(url).rstrip("."))


def platform_origin(url: str) -> str:
    """Where a hosted shop's API answers. The platforms' other names only redirect there."""
    kind = platform_of(url)
    return _HOME[kind] if kind else origin_of(url)


def shop_code(url: str) -> str | None:
    match = _SHOP_PATH.fullmatch(url, len(origin_of(url)))
    return match[1] if match else None


def source_key(kind: Kind, url: str) -> str:
    """What a source is stored under. To compare two, use `identity`."""
    return f"{kind} {url.lower() if kind == Kind.LDXP else url}"


def identity(kind: Kind, url: str) -> str:
    """Equal for every harmless spelling of one source. It is only compared: it may hold a secret, or lead nowhere."""
    if "://" not in url:
        return f"{kind} {url}"
    if kind in _HOME:
        code = shop_code(url) or ""
        return f"{kind} {site_of(platform_origin(url))} {code.lower() if kind == Kind.LDXP else code}"
    if kind not in (Kind.MERCHANT_JSON, Kind.SCHEMA_ORG):
        return f"{Kind.OTHER if kind == Kind.CRAWL else kind} {site_of(url)}"
    parts = urlsplit(url)
    # As Latin-1, so that escapes in any charset stay apart.
    path = "/".join(filter(None, unquote(parts.path, "latin-1").split("/")))
    query = parse_qsl(parts.query, keep_blank_values=True, encoding="latin-1")
    kept = sorted({pair for pair in query if not _TRACKING.fullmatch(pair[0])})
    return f"{kind} {site_of(url)}/{path}?{urlencode(kept)}"


def site_of(url: str) -> str:
    """Its host with no `www.` or last dot, and any port."""
    host = host_of(url)
    return host.rstrip(".").removeprefix("www.") + origin_of(url).partition("://")[2].removeprefix(host)


def digest_token(kind: Kind, identity: str) -> str:
    prefix, digits = _DIGESTS[kind]
    return prefix + hashlib.sha256(identity.encode()).hexdigest()[:digits]


def hosted_token(kind: Kind, origin: str, code: str) -> str:
    """A server on this machine stands in for the platform itself; any other that runs its API is named too."""
    if origin != _HOME[kind] and not is_on_this_machine(origin):
        return f"{kind}-{host_of(origin)}:{code}"
    # LDXP's tokens go bare, so one that is spelled like another platform's must not.
    return code if kind == Kind.LDXP and not code.startswith(_PREFIXES) else f"{kind}-{code}"
