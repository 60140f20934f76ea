"""A real SMTP server, and a stand-in for Resend."""

import asyncio
import email
import email.policy
import json

from aiosmtpd.controller import Controller

from tests.catalog.rig import as_json
from tests.commands import free_port

RESEND_KEY = "re_not_a_real_key"


class SmtpServer:
    """Gives each recipient the next of `refusals`, while there are any."""

    def __init__(self, **options):
        self.messages, self.refusals, self.pause_s = [], [], 0
        self._controller = Controller(self, hostname="127.0.0.1", port=free_port(), **options)
        self.settings = {"host": "127.0.0.1", "port": self._controller.port, "security": "none"}

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *exc_info):
        self._controller.stop()

    async def handle_RCPT(self, server, session, envelope, address, options):
        if self.refusals:
            return self.refusals.pop(0)
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        await asyncio.sleep(self.pause_s)
        return "250 OK"


def resend_error(status, name, **headers):
    return as_json({"statusCode": status, "name": name, "message": "as it says"}, status, **headers)


class Resend:
    """Gives the next of `errors` without sending, or sends and then gives what `after_sending` returns."""

    def __init__(self):
        self.sent, self.errors = {}, []
        self.after_sending = lambda: None

    def __call__(self, hit):
        if (hit.method, hit.path, hit.headers["Authorization"]) != ("POST", "/emails", f"Bearer {RESEND_KEY}"):
            return resend_error(401, "missing_api_key")
        if not hit.headers["User-Agent"]:
            return resend_error(403, "1010")
        if self.errors:
            return self.errors.pop(0)
        key, body = hit.headers["Idempotency-Key"] or len(self.sent), json.loads(hit.body)
        if self.sent.setdefault(key, body) != body:
            return resend_error(409, "invalid_idempotent_request")
        return self.after_sending() or as_json({"id": f"id-{key}"})
