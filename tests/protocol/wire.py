"""A plain client for tests, and a master to talk to."""

import json
import re
import socket
import time

from tests.commands import wait_until


def start_master(project, *arguments, command="master", **options):
    """Returns the running command and the port that it announced."""
    master = project.start(command, *arguments, **options)
    found = wait_until(lambda: re.search(r"listens on \S+:(\d+)", master.said) or master.poll() is not None)
    assert found is not True, master.said
    return master, int(found[1])


def read_reply(connection):
    """None if the master closed the connection instead."""
    data = b""
    try:
        while not data.endswith(b"\0"):
            if not (more := connection.recv(1)):
                return None
            data += more
    except ConnectionResetError:
        return None
    assert data.isascii()
    return json.loads(data[:-1])


class Wire:
    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port), 30)
        self.client_id = None

    def __enter__(self):
        return self

    def __exit__(self, *exc_info):
        self.socket.close()

    def call(self, request_type, **fields):
        request = {"request_type": request_type, "request_time": time.time(), "client_id": self.client_id, **fields}
        self.socket.sendall(json.dumps(request).encode() + b"\0")
        return read_reply(self.socket)

    def register(self, **fields):
        reply = self.call("register", client_name="test", **fields)
        self.client_id = reply.get("client_id")
        return reply

    def lease(self, **fields):
        return [item["url"] for item in self.call("application_tasks", **fields)["items"]]

    def upload(self, task_id, url, *records):
        return self.call("upload_tasks", task_id=task_id, items=[{"url": url, "items": list(records)}])
