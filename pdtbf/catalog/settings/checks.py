"""What the schema cannot say about catalog.yaml. Also makes paths absolute and URLs normal."""

import ipaddress
import os
import re
from email.utils import parseaddr
from pathlib import Path
from urllib.parse import quote

from msgspec.structs import replace

from pdtbf.base.errors import ConfigError, KeyPath
from pdtbf.base.urls import host_of, normalize, origin_of
from pdtbf.catalog.addresses import BadAddress, is_on_this_machine, shop_address
from pdtbf.catalog.mail.addresses import mail_address
from pdtbf.catalog.money import currencies
from pdtbf.catalog.platforms import shop_code
from pdtbf.catalog.settings.schema import Discovery, Fetching, Mail, Settings, Site, SourceSettings
from pdtbf.catalog.terms import Kind
from pdtbf.catalog.text import words
from pdtbf.config.resolve import as_file_name

SLUG = re.compile(r"[a-z0-9][a-z0-9._-]{0,127}")
_DATABASE = re.compile(r"(?:sqlite:///(?P<path>.+)|postgres(?:ql)?(?:\+psycopg)?://(?P<server>.*))")
_CRAWL_KEYS = ("config", "task", "currency", "fields")


def checked(settings: Settings, folder: Path) -> Settings:
    _check_products(settings)
    private = settings.allow_private
    return replace(
        settings,
        database=_database(settings.database, folder),
        staging=_path(settings.staging, folder),
        sources=tuple(_source(each, ("sources", n), folder, private) for n, each in enumerate(settings.sources)),
        fetch=_fetching(settings.fetch, private),
        discovery=_discovery(settings.discovery, folder, private),
        site=_site(settings.site),
        mail=_mail(settings.mail),
    )


def _path(text: str, folder: Path) -> str:
    return str(folder / os.path.expanduser(as_file_name(text)))


def _address(text: str, key: KeyPath, allow_private: bool) -> str:
    try:
        return shop_address(text, allow_private)
    except BadAddress as error:
        raise ConfigError(
            f"the URL {error}" + ("" if allow_private else "; for tests, set allow_private"), key
        ) from None


def _database(text: str, folder: Path) -> str:
    from sqlalchemy import exc, make_url

    match = _DATABASE.fullmatch(text.strip())
    if match is None or match["path"] == ":memory:":
        raise ConfigError("use sqlite:///FILE or postgresql://USER:PASSWORD@HOST/NAME", ("database",))
    if match["path"]:
        return f"sqlite:///{quote(os.fsencode(_path(match['path'], folder)))}"
    try:
        url = make_url(f"postgresql+psycopg://{match['server']}")
        url.get_dialect()().create_connect_args(url)
    except (exc.ArgumentError, ValueError):
        url = None
    if url is None or "@" in (url.host or ""):
        raise ConfigError(
            "this is no valid URL; check its port, and percent-encode any of :/?#@% in the password", ("database",)
        )
    return url.render_as_string(hide_password=False)


def _source(source: SourceSettings, key: KeyPath, folder: Path, allow_private: bool) -> SourceSettings:
    kind = Kind(source.kind)
    if kind == Kind.CRAWL:
        return _crawl(source, key, folder)
    for name in (*_CRAWL_KEYS, *(() if kind == Kind.MERCHANT_JSON else ("file",))):
        if getattr(source, name) is not None:
            raise ConfigError(f"means nothing to a source of kind {kind}; remove it", (*key, name))
    if source.file is not None:
        if source.url is not None:
            raise ConfigError("has both 'url' and 'file'; keep one", key)
        return replace(source, file=_path(source.file, folder), url=source.file)
    if source.url is None:
        raise ConfigError("'url' is missing; add it, with the shop's address", key)
    if kind == Kind.MERCHANT_JSON and not re.match("https?:", source.url.strip(), re.I):
        raise ConfigError("the URL must begin with https://; name a feed on disk with 'file'", (*key, "url"))
    url = _address(source.url, (*key, "url"), allow_private)
    if kind in (Kind.LDXP, Kind.SHOP_16688) and shop_code(url) is None:
        raise ConfigError("the URL must be the shop's own page, which ends in /shop/NAME", (*key, "url"))
    return replace(source, url=url)


def _crawl(source: SourceSettings, key: KeyPath, folder: Path) -> SourceSettings:
    for name in ("config", "task", "shop"):
        if not getattr(source, name):
            raise ConfigError(f"{name!r} is missing; a crawl source needs config, task and shop", key)
    assert source.config
    if source.file is not None:
        raise ConfigError("means nothing to a source of kind crawl; remove it", (*key, "file"))
    currency = source.currency and source.currency.strip().upper()
    if not currency and source.fields and source.fields.currency is None:
        raise ConfigError("'currency' is missing; add it, or name the records' field in fields.currency", key)
    if currency and currency not in currencies():
        raise ConfigError(f"{currency!r} is no ISO 4217 code; use one such as USD or CNY", (*key, "currency"))
    return replace(source, config=_path(source.config, folder), currency=currency)


def _check_products(settings: Settings) -> None:
    slugs: set[str] = set()
    for number, product in enumerate(settings.products):
        key = ("products", number)
        if not SLUG.fullmatch(product.slug):
            raise ConfigError("use up to 128 of a-z, 0-9, '.', '_' and '-', as in inkwell-pro", (*key, "slug"))
        if product.slug in slugs:
            raise ConfigError(f"another product has the slug {product.slug!r}; give each its own", (*key, "slug"))
        slugs.add(product.slug)
        _check_phrases((product.name,), (*key, "name"))
        _check_phrases(product.match or (), (*key, "match"))
        _check_phrases(product.exclude, (*key, "exclude"))
    for number, form in enumerate(settings.delivery_forms):
        _check_phrases((form.name,), ("delivery_forms", number, "name"))
        _check_phrases(form.match, ("delivery_forms", number, "match"))


def _check_phrases(phrases: tuple[str, ...], key: KeyPath) -> None:
    for phrase in phrases:
        if not words(phrase):
            raise ConfigError(f"{phrase!r} has no letter or digit; write a word", key)
        # The list would be read as one long phrase, which matches nothing.
        if key[-1] != "name" and re.search(r"[，、]|, ", phrase):
            raise ConfigError(f"{phrase!r} has a comma; write several phrases as [one, two], with plain commas", key)


def _fetching(fetch: Fetching, allow_private: bool) -> Fetching:
    def origins(name: str) -> tuple[str, ...]:
        return tuple(origin_of(_address(each, ("fetch", name), allow_private)) for each in getattr(fetch, name))

    if not (fetch.user_agent.strip() and fetch.user_agent.isascii() and fetch.user_agent.isprintable()):
        raise ConfigError("use one line of ASCII text that says who you are", ("fetch", "user_agent"))
    hosts = [normalize(each if "://" in each else f"https://{each}") for each in fetch.robots_exempt]
    if not all(hosts):
        raise ConfigError("list host names, as in [shop.example]", ("fetch", "robots_exempt"))
    return replace(
        fetch,
        robots_exempt=tuple(host_of(each) for each in hosts if each),
        ldxp_origins=origins("ldxp_origins"),
        origins_16688=origins("origins_16688"),
    )


def _discovery(discovery: Discovery, folder: Path, allow_private: bool) -> Discovery:
    return Discovery(
        seed_lists=tuple(
            _address(each, ("discovery", "seed_lists", n), allow_private) if "://" in each else _path(each, folder)
            for n, each in enumerate(discovery.seed_lists)
        ),
        searches=tuple(
            _address(each, ("discovery", "searches", n), allow_private) for n, each in enumerate(discovery.searches)
        ),
    )


def _site(site: Site) -> Site:
    for number, proxy in enumerate(site.trusted_proxies):
        try:
            ipaddress.ip_network(proxy)
        except ValueError:
            key = ("site", "trusted_proxies", number)
            raise ConfigError("use an address or a network, as in 127.0.0.1 or 10.0.0.0/8", key) from None
    return replace(site, url=site.url and origin_of(_address(site.url, ("site", "url"), allow_private=True)))


def _mail(mail: Mail) -> Mail:
    if mail.sender is not None and not (mail.sender.isprintable() and mail_address(parseaddr(mail.sender)[1])):
        raise ConfigError("use an address, or 'Name <address>'", ("mail", "sender"))
    if mail.operator is not None and not mail_address(mail.operator):
        raise ConfigError("use one e-mail address", ("mail", "operator"))
    url = _address(mail.resend_url, ("mail", "resend_url"), allow_private=True)
    if url.startswith("http:") and not is_on_this_machine(url):
        raise ConfigError("use https://, or the key would travel in the clear", ("mail", "resend_url"))
    if mail.smtp and mail.smtp.user and mail.smtp.security == "none":
        raise ConfigError("the password would travel in the clear; use starttls or tls", ("mail", "smtp", "security"))
    return replace(mail, resend_url=url.rstrip("/"), operator=mail.operator and mail_address(mail.operator))
