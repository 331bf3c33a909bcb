"""Hosts in network namespaces. They share a bridge with one another, and have no link to this machine's network."""

import secrets
import shlex
import subprocess
from dataclasses import dataclass

from tests.support.servers import find


@dataclass(frozen=True)
class Host:
    name: str
    address: str

    @property
    def inside(self):
        """Put this before a command to run it on the host."""
        return ["ip", "netns", "exec", self.name]

    def run(self, *command):
        subprocess.run([*self.inside, *command], check=True)

    def cut_off(self):
        """Drop every packet without a word, as a broken switch does."""
        chain = "chain {0} {{ type filter hook {0} priority 0; policy drop; }}"
        self.run("nft", f"table inet cut {{ {chain.format('input')}; {chain.format('output')}; }}")

    def reconnect(self):
        self.run("nft", "delete table inet cut")


class Network:
    def __init__(self):
        find("ip", "apt-get install iproute2")
        find("nft", "apt-get install nftables")
        self.hosts = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for host in self.hosts:
            subprocess.run(["ip", "netns", "delete", host.name], check=True)

    def add_host(self):
        """The first host holds the bridge."""
        number = len(self.hosts) + 1
        host = Host(f"margrave-test-{secrets.token_hex(4)}", f"198.51.100.{number}")
        subprocess.run(["ip", "netns", "add", host.name], check=True)
        self.hosts.append(host)
        if number == 1:
            host.run("ip", "link", "add", "eth0", "type", "bridge")
        else:
            hub, port = self.hosts[0], f"port{number}"
            hub.run("ip", "link", "add", port, "type", "veth", "peer", "name", "eth0", "netns", host.name)
            hub.run("ip", "link", "set", port, "master", "eth0", "up")
        host.run("ip", "address", "add", f"{host.address}/24", "dev", "eth0")
        for link in "lo", "eth0":
            host.run("ip", "link", "set", link, "up")
        return host


def with_mount(*arguments):
    """Put this before a command to give it a mount that no other process sees."""
    return [
        "unshare",
        "--mount",
        "sh",
        "-c",
        f'mount {" ".join(map(shlex.quote, map(str, arguments)))} && exec "$@"',
        "sh",
    ]
