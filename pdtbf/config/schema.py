"""The shape of a config, after the loader has resolved aliases, `${NAME}` and relative paths."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, field

from pdtbf.base import __version__

DEFAULT_PORT = 20050
SINK_ENTRY_POINTS = "pdtbf.sinks"
BUILT_IN_SINKS = ("sqlite", "mongodb", "none")
Slots = Annotated[int, Meta(ge=1, le=10_000)]
Delay = Annotated[float, Meta(ge=0, le=86_400)]
# What a field's `as` may say. parse/fields.py does the converting.
Conversion = Literal[
    "text", "price", "int", "float", "url", "html", "markdown", "table", "pairs", "date", "bool", "file"
]
Status = Annotated[int, Meta(ge=100, le=999)]


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class Fetch(Section, frozen=True, kw_only=True):
    engine: Literal["curl", "httpx"] = "curl"
    timeout_s: Annotated[float, Meta(gt=0, le=3600)] = 30
    retries: Annotated[int, Meta(ge=0, le=100)] = 3
    retry_statuses: tuple[Status, ...] = (408, 429, 500, 502, 503, 504, 520, 521, 522, 523, 524, 525, 527, 529, 530)
    max_body_mb: Annotated[float, Meta(gt=0, le=1024)] = 32
    max_file_mb: Annotated[float, Meta(gt=0, le=2**20)] = 1024
    ca_file: str | None = None
    insecure_hosts: tuple[str, ...] = ()
    referer: bool = False
    user_agent: str = f"pdtbf/{__version__}"
    headers: dict[str, str] = {}
    cookies: bool = True
    proxies: tuple[str, ...] = ()
    allow_private: bool = False
    cache: bool = False
    # A folder.
    warc: Annotated[str, Meta(min_length=1)] | None = None


class HostLimits(Section, frozen=True, kw_only=True):
    """Overrides for one host. None keeps the crawl's value."""

    robots: bool | None = None
    per_host: Slots | None = None
    delay_s: Delay | None = None


class Politeness(Section, frozen=True, kw_only=True):
    robots: bool = True
    nofollow: bool = False
    per_host: Slots = 4
    delay_s: Delay = 0
    hosts: dict[str, HostLimits] = {}


class Scope(Section, frozen=True, kw_only=True):
    hosts: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    max_depth: Annotated[int, Meta(ge=0)] | None = None
    max_pages: Annotated[int, Meta(ge=1)] | None = None
    canonical: bool = False


class Dedup(Section, frozen=True, kw_only=True):
    backend: Literal["bloom", "scalable", "set", "digest", "bitmap", "sqlite", "redis"] = "bloom"
    digest: Literal["md5", "sha1"] = "md5"
    uri: str | None = None
    capacity: Annotated[int, Meta(ge=1, le=4_000_000_000)] = 100_000_000
    error_rate: Annotated[float, Meta(ge=1e-12, le=0.1)] = 1e-7
    # None: true for `bitmap`, false for the others.
    exact: bool | None = None
    fingerprint: Literal["request", "url"] = "request"
    headers: tuple[str, ...] = ()
    ignore_params: tuple[str, ...] = ()


class FieldRule(Section, frozen=True, kw_only=True):
    """The long form of a field."""

    select: str | int | None = None
    css: str | None = None
    xpath: str | None = None
    value: Any = None
    header: str | None = None
    response: Literal["status", "url"] | None = None
    content: "dict[str, str | int | FieldRule] | None" = None
    remove: str | None = None
    regex: str | None = None
    json: str | None = None
    as_: Conversion | None = field(default=None, name="as")
    decimal: Literal[".", ","] | None = None
    languages: tuple[str, ...] = ()
    order: Literal["dmy", "mdy", "ymd"] | None = None
    all: bool = False
    join: str | None = None
    default: Any = None
    required: bool = False

    @property
    def is_of_the_reply(self) -> bool:
        """Its value does not come from the page's body."""
        return self.value is not None or self.header is not None or self.response is not None


# The fields of the rules that need no selectors.
AUTOMATIC_FIELDS = {
    "article": ("title", "author", "published", "language", "text", "markdown"),
    "product": ("name", "price", "currency", "availability", "sku", "gtin", "brand", "description", "images"),
}


class Rule(Section, frozen=True, kw_only=True):
    type: Literal["xpath", "css", "regular", "json", "structured", "module", "article", "product"]
    priority: int = 100
    pattern: str | None = None
    # With "*", each matched object is the record.
    content: dict[str, str | int | FieldRule] | Literal["*"] | None = None
    module_name: str | None = None
    store: bool = True

    @property
    def fields(self) -> dict[str, str | int | FieldRule]:
        return self.content if isinstance(self.content, dict) else {}

    @property
    def is_automatic(self) -> bool:
        return self.type in AUTOMATIC_FIELDS

    @property
    def field_names(self) -> list[str]:
        """Those that its records are known to have."""
        return list(dict.fromkeys((*AUTOMATIC_FIELDS.get(self.type, ()), *self.fields)))


class RequestShape(Section, frozen=True, kw_only=True):
    """How a start URL or a follow entry is requested. With `json` or `form`, the method defaults to POST."""

    method: str | None = None
    json: Any = None
    form: dict[str, Any] | None = None
    headers: dict[str, str] = {}


class StartUrl(RequestShape, frozen=True, kw_only=True):
    url: str


class Follow(RequestShape, frozen=True, kw_only=True):
    field: str | None = None
    link: str | None = None
    css: str | None = None
    xpath: str | None = None
    url: str | None = None
    every_link: bool = False
    listed_products: bool = False
    task: str | None = None
    carry: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()


class Paginate(Section, frozen=True, kw_only=True):
    param: str = "page"
    start: int = 1
    step: int = 1


class Storage(Section, frozen=True, kw_only=True):
    handler: Literal["master", "crawler"] = "master"
    # One of BUILT_IN_SINKS, or the name of a plug-in.
    target: str = "sqlite"
    uri: str = "mongodb://127.0.0.1:27017"
    db: str | None = None
    table: str | None = None
    options: dict[str, Any] = {}

    @property
    def is_plugin(self) -> bool:
        return self.target not in BUILT_IN_SINKS


class UrlFile(Section, frozen=True, kw_only=True):
    path: str
    column: str | int | None = None
    encoding: str | None = None
    carry: tuple[str, ...] = ()


class Action(Section, frozen=True, kw_only=True):
    click: str | None = None
    repeat: Annotated[int, Meta(ge=1, le=1000)] | None = None
    scroll: Annotated[int, Meta(ge=1, le=1000)] | None = None
    fill: str | None = None
    with_: str | None = field(default=None, name="with")
    wait_for: str | None = None


class Render(Section, frozen=True, kw_only=True):
    """The long form of `render`."""

    wait_for: str | None = None
    hosts: tuple[str, ...] = ()
    actions: Annotated[tuple[Action, ...], Meta(max_length=100)] = ()
    # None: on wherever a start URL or a link has one.
    hash_routes: bool | None = None


class Task(Section, frozen=True, kw_only=True):
    task_id: str
    task_name: str | None = None
    start_urls: tuple[str | StartUrl, ...] = ()
    sitemaps: tuple[str, ...] = ()
    start_urls_file: str | UrlFile | None = None
    encoding: str | None = None
    render: bool | Render = False
    accept_statuses: tuple[Status, ...] = ()
    parse: tuple[Rule, ...] = ()
    pipeline: tuple[str, ...] = ()
    follow: tuple[Follow, ...] = ()
    paginate: Paginate | None = None
    key: tuple[str, ...] = ()
    min_records: Annotated[int, Meta(ge=0)] = 0
    storage: Storage = Storage()

    @property
    def actions(self) -> tuple[Action, ...]:
        return self.render.actions if isinstance(self.render, Render) else ()

    @property
    def starts(self) -> list[StartUrl]:
        """`start_urls`, each in the long form."""
        return [StartUrl(url=each) if isinstance(each, str) else each for each in self.start_urls]

    @property
    def has_routes(self) -> bool:
        """Whether a `#/` or `#!` fragment names one of its pages."""
        return self.render.hash_routes is not False if isinstance(self.render, Render) else self.render

    @property
    def defaults(self) -> dict[str, Any]:
        """What its fields hold when the page has nothing for them."""
        fields = self.long_fields
        unmatched = {name: False for name, spec in fields.items() if spec.as_ == "bool"}
        return unmatched | {name: spec.default for name, spec in fields.items() if spec.default is not None}

    @property
    def long_fields(self) -> dict[str, FieldRule]:
        return {name: spec for rule in self.parse for name, spec in rule.fields.items() if isinstance(spec, FieldRule)}

    @property
    def stored_fields(self) -> list[str]:
        return list(dict.fromkeys(name for rule in self.parse if rule.store for name in rule.fields))

    @property
    def columns(self) -> list[str]:
        """The fields that its stored records are known to have. A pipeline may rename or remove any."""
        rules = () if self.pipeline or self.storage.target == "none" else self.parse
        return list(dict.fromkeys(name for rule in rules if rule.store for name in rule.field_names))


class ReplyMatch(Section, frozen=True, kw_only=True):
    css: str | None = None
    status: tuple[Status, ...] = ()
    url: str | None = None
    text: str | None = None


class Challenge(ReplyMatch, frozen=True, kw_only=True):
    pause_s: Delay = 60


class Captcha(Section, frozen=True, kw_only=True):
    image: str | None = None
    field: str | None = None
    solver: str | None = None


class LoggedIn(Section, frozen=True, kw_only=True):
    css: str | None = None
    text: str | None = None


class LoginStep(Section, frozen=True, kw_only=True):
    form: str | None = None
    fields: dict[str, str] = {}


class Login(Section, frozen=True, kw_only=True):
    url: str
    form: str | None = None
    fields: dict[str, str] = {}
    steps: Annotated[tuple[LoginStep, ...], Meta(max_length=10)] = ()
    expired: ReplyMatch | None = None
    logged_in: LoggedIn | None = None
    captcha: Captcha = Captcha()

    @property
    def forms(self) -> tuple[LoginStep, ...]:
        """In order. `form` and `fields` describe the first, unless only `steps` are given."""
        has_own = self.form is not None or self.fields or not self.steps
        return (LoginStep(form=self.form, fields=self.fields), *self.steps) if has_own else self.steps


class Basic(Section, frozen=True, kw_only=True):
    user: str
    password: str = ""


class Auth(Section, frozen=True, kw_only=True):
    basic: Basic | None = None
    bearer: str | None = None
    hosts: tuple[str, ...] = ()
    cookies_file: str | None = None


class MasterTls(Section, frozen=True, kw_only=True):
    cert_file: str
    key_file: str


class Config(Section, frozen=True, kw_only=True):
    master_host: str = "127.0.0.1"
    # None: DEFAULT_PORT, or any free port when that one is taken.
    master_port: Annotated[int, Meta(ge=0, le=65535)] | None = None
    token: Annotated[str, Meta(min_length=1)] | None = None
    allow_clients: tuple[str, ...] = ()
    master_tls: MasterTls | None = None
    # How long a worker may stay silent before its URLs go to others.
    lease_s: Annotated[float, Meta(ge=1, le=3600)] = 30
    # A worker that has grown by more than this is replaced.
    worker_memory_mb: Annotated[int, Meta(ge=64, le=2**24)] = 4096
    # The loader always sets this, to an absolute path.
    state_dir: str = ""
    # And this.
    files_dir: str = ""
    # The loopback port on which `pdtbf run` serves the practice shop.
    serve_practice_shop: Annotated[int, Meta(ge=1, le=65535)] | None = None
    fetch: Fetch = Fetch()
    politeness: Politeness = Politeness()
    scope: Scope = Scope()
    dedup: Dedup = Dedup()
    login: Login | None = None
    auth: Auth = Auth()
    challenge: Challenge = Challenge()
    tasks: Annotated[tuple[Task, ...], Meta(min_length=1, max_length=1000)]
