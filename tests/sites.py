"""Stand-ins for other people's sites: real HTTP servers on loopback that keep a log."""

import contextlib
import itertools
import sys
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Answer:
    body: str | bytes = ""
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Hit:
    method: str
    path: str
    headers: object
    body: bytes
    began: float
    ended: float | None = None
    status: int | None = None


def redirect(location, status=302, **headers):
    return Answer("", status, {"Location": location, **{k.replace("_", "-"): v for k, v in headers.items()}})


def page(title, *links):
    return f"<html><body><h1>{title}</h1>{''.join(f'<a href={link!r}>link</a>' for link in links)}</body></html>"


def tree(size, branches=5):
    """`size` pages that all link home and to their children. Page n is at /n, with the title "Page n"."""
    return {
        f"/{n}": page(
            f"Page {n}", "/0", *(f"/{m}" for m in range(n * branches + 1, (n + 1) * branches + 1) if m < size)
        )
        for n in range(size)
    }


class _Server(ThreadingHTTPServer):
    request_queue_size = 512

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)


class Site:
    """`pages` maps paths to a body, an Answer or a function of the Hit; or it is one such function for all."""

    def __init__(self, pages, *, host="127.0.0.1", port=0, pause_s=0, tls=None):
        self.pages = pages
        self.pause_s = pause_s
        self.hits = []
        site = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True
            wbufsize = -1

            def handle_any(self):
                site._answer(self)

            do_GET = do_POST = do_PUT = handle_any

            def log_message(self, *args):
                pass

        self._server = _Server((host, port), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True, do_handshake_on_connect=False)
        self.port = self._server.server_address[1]
        self.origin = f"{'https' if tls else 'http'}://{host}:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exc_info):
        self._server.shutdown()
        self._server.server_close()

    def url(self, path):
        return self.origin + path

    @property
    def paths(self):
        """What was asked for, in order, leaving out robots.txt."""
        return [hit.path for hit in self.hits if hit.path != "/robots.txt"]

    def most_at_once(self):
        edges = sorted(edge for hit in self.hits if hit.ended for edge in ((hit.began, 1), (hit.ended, -1)))
        return max(itertools.accumulate(step for _, step in edges))

    def shortest_gap_s(self):
        return min(b - a for a, b in itertools.pairwise(sorted(hit.began for hit in self.hits)))

    def _answer(self, handler):
        body = handler.rfile.read(int(handler.headers.get("Content-Length", 0)))
        hit = Hit(handler.command, handler.path, handler.headers, body, time.monotonic())
        self.hits.append(hit)
        answer = self.pages if callable(self.pages) else self.pages.get(hit.path)
        if callable(answer):
            answer = answer(hit)
        if not isinstance(answer, Answer):
            answer = Answer("not found", 404) if answer is None else Answer(answer)
        time.sleep(self.pause_s)
        body = answer.body.encode() if isinstance(answer.body, str) else answer.body
        # Before the reply leaves, or the next request could seem to overlap this one.
        hit.ended, hit.status = time.monotonic(), answer.status
        handler.send_response(answer.status)
        for name, values in {"Content-Type": "text/html", "Content-Length": len(body), **answer.headers}.items():
            for value in values if isinstance(values, list) else [values]:
                handler.send_header(name, str(value))
        with contextlib.suppress(OSError):
            handler.end_headers()
            handler.wfile.write(body)
            handler.wfile.flush()
