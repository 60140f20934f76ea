"""Requests and replies. The fields after the first group of each are for our own workers only."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from pdtbf.net.cookies import Cookie
from pdtbf.protocol.work import Lease, PageReport, ReasonName, Release

PROTOCOL_VERSION = 1

RUNNING = "server_running"
PAUSED = "server_paused"
SHUTDOWN = "server_shutdown"

NOT_FOUND = "err_not_found"
NOT_STORED = "error_upload_task"
BAD_REQUEST = "err_bad_request"
NOT_ALLOWED = "err_not_allowed"
TOO_LARGE = "err_too_large"
BUSY = "err_busy"
UNKNOWN_TASK = "err_unknown_task"
UNKNOWN_URL = "err_unknown_url"
VERSION = "err_version"

Count = Annotated[int, Meta(ge=0, le=2**53)]


class Refusal(Exception):
    """A request that fails: `error` and `error_info` of its reply."""

    def __init__(self, error: str, info: str) -> None:
        super().__init__(info)
        self.error = error


class ClientRequest(Struct, tag_field="request_type", omit_defaults=True, kw_only=True):
    client_id: str | int | None = None
    request_time: float | None = None

    # Echoed in the reply, since replies that wait for work or a commit are overtaken by others.
    request_id: Count = 0


class Register(ClientRequest, tag="register", kw_only=True):
    client_name: str | int | None = None
    token: str | None = None

    # 0: a plain client.
    protocol: int = 0
    encoding: Literal["json", "msgpack"] = "json"
    # The digest of the settings that the worker has, to save sending them again.
    settings_digest: str | None = None
    # It writes the records of `handler: crawler` tasks to MongoDB itself.
    own_sink: bool = False
    # The item that this worker's predecessor was parsing when it died.
    died_on: Count | None = None
    # It was killed because that page took too much memory.
    died_of_memory: bool = False
    pid: Count = 0
    # The one core that it may run on, if it is pinned.
    core: Count | None = None


class Heartbeat(ClientRequest, tag="heartbeat", kw_only=True):
    pass


class ApplicationTasks(ClientRequest, tag="application_tasks", kw_only=True):
    task_id: str | int | None = None

    # How many more requests the worker can have in flight. The reply waits until there is work.
    slots: Annotated[int, Meta(ge=1, le=100_000)] = 1


class UploadTasks(ClientRequest, tag="upload_tasks", kw_only=True):
    task_id: str | int | None = None
    items: Any = None

    pages: list[PageReport] = []
    released: list[Release] = []
    # Changes since the last upload. They travel with the pages, whose links may depend on them.
    cookies: list[Cookie] = []
    counts: dict[ReasonName, Count] = {}
    # Tasks and fields for which this worker has just found its first value.
    filled: list[tuple[str, str]] = []
    # Why this worker holds back, while it does.
    trouble: str | None = None
    # Records that its sink will never take: their ids, and why.
    refused: list[tuple[str, str]] = []


class UploadFile(ClientRequest, tag="upload_file", kw_only=True):
    """A part of a leased file, which has `size` bytes in all. Only for our own workers."""

    item: Count
    size: Count
    offset: Count
    data: bytes


class TaskSetting(ClientRequest, tag="task_setting", kw_only=True):
    task_id: str | int


AnyRequest = Register | Heartbeat | ApplicationTasks | UploadTasks | TaskSetting | UploadFile


class Settings(Struct, kw_only=True):
    """What a worker needs to know of the crawl."""

    digest: str
    # The config as plain data. Parts that only the master needs are left out.
    config: dict[str, Any]
    module_digests: dict[str, str]
    # Both are hidden in the URLs of records. The first also count by name in fingerprints.
    url_secrets: dict[str, str] = {}
    hidden_secrets: dict[str, str] = {}


class MasterReply(Struct, omit_defaults=True, kw_only=True):
    """A reply to one of our own workers. Plain clients get the bare dicts of docs/protocol.md."""

    server_status: str
    error: str | None = None
    error_info: str | None = None
    client_id: str | None = None

    request_id: int = 0
    crawl_id: str | None = None
    # Leases carry the crawl's cookies. Without a token they do not, and the worker keeps its own.
    shares_cookies: bool = False
    # As in the crawl's meta. The first release's master leaves it out.
    keys_as_shown: bool = False
    # Whatever the tasks' `handler`. In a reparse, only the master knows which records the old rules made.
    master_stores: bool = False
    settings: Settings | None = None
    leases: list[Lease] = []
    # Uploaded pages that were already finished: their links were not taken.
    ignored: list[int] = []
    # Leases whose host has asked for a pause: start no more of their requests.
    recalled: list[int] = []
    # Why a part of a file was not taken: for now, so that the file is to be sent again, or for good.
    no_room: str | None = None
    not_written: str | None = None
    # The master is stopping: finish what is in flight and give the rest back.
    drain: bool = False
