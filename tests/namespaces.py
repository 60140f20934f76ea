"""Several hosts on one machine: network namespaces of the test's own, which reach each other and nothing else."""

import contextlib
import ctypes
import os
import secrets
import shutil
import subprocess

import pytest

_CLONE_NEWNET = 0x40000000


class Host:
    def __init__(self, name, address):
        self.name = name
        self.address = address
        self.prefix = ("ip", "netns", "exec", name)

    def ip(self, command):
        subprocess.run(["ip", "-n", self.name, *command.split()], check=True)

    @contextlib.contextmanager
    def entered(self):
        """Sockets that this thread opens meanwhile belong to the host, and stay there."""
        setns = ctypes.CDLL(None).setns
        with open("/proc/thread-self/ns/net") as home, open(f"/run/netns/{self.name}") as there:
            assert setns(there.fileno(), _CLONE_NEWNET) == 0
            try:
                yield
            finally:
                assert setns(home.fileno(), _CLONE_NEWNET) == 0


@contextlib.contextmanager
def network(count):
    """`count` hosts on a bridge, which is in the first."""
    tag = secrets.token_hex(4)
    hosts = [Host(f"pdtbf-{tag}-{n}", f"10.77.0.{n + 1}") for n in range(count)]
    with contextlib.ExitStack() as stack:
        for host in hosts:
            if (
                not shutil.which("ip")
                or subprocess.run(["ip", "netns", "add", host.name], capture_output=True).returncode
            ):
                (pytest.fail if os.environ.get("CI") else pytest.skip)("network namespaces need root and iproute2")
            stack.callback(subprocess.run, ["ip", "netns", "delete", host.name], check=True)
            host.ip("link set lo up")
        hub = hosts[0]
        hub.ip("link add eth0 type bridge")
        for n, host in enumerate(hosts):
            if host is not hub:
                hub.ip(f"link add port{n} type veth peer name eth0 netns {host.name}")
                hub.ip(f"link set port{n} master eth0 up")
            host.ip(f"address add {host.address}/24 dev eth0")
            host.ip("link set eth0 up")
        yield hosts


@contextlib.contextmanager
def link_cut(one, other):
    """Each still reaches the other hosts."""
    for here, there in ((one, other), (other, one)):
        here.ip(f"route add blackhole {there.address}/32")
    yield
    for here, there in ((one, other), (other, one)):
        here.ip(f"route delete blackhole {there.address}/32")
