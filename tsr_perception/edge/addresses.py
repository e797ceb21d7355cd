"""Parses edge addresses, and tells loopback from those that need TLS."""

import re
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import NamedTuple

from tsr_perception.common.errors import InputError

HOST_NAME = r"[A-Za-z0-9]([A-Za-z0-9.-]{0,251}[A-Za-z0-9])?"


def canonical_host(host: str) -> str:
    """A resolver could send `localhost` anywhere, and it is spoken to without TLS."""
    return "127.0.0.1" if host.lower() == "localhost" else host.lower()


def as_ip(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None


class Address(NamedTuple):
    host: str
    port: int

    @staticmethod
    def parse(text: str) -> "Address":
        found = re.fullmatch(
            rf"(?P<host>{HOST_NAME}|\[[0-9A-Fa-f:.]+\]):(?P<port>[0-9]{{1,5}})", text.strip()
        )
        if not found or int(found["port"]) > 65535:
            raise InputError(f"{text!r} is not an address; give HOST:PORT, as in 127.0.0.1:50051")
        return Address(canonical_host(found["host"].strip("[]")), int(found["port"]))

    @property
    def is_loopback(self) -> bool:
        ip = as_ip(self.host)
        return bool(ip and ip.is_loopback)

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def parse_replicas(text: str) -> list[Address]:
    replicas = [Address.parse(part) for part in text.split(",")]
    versions = {ip.version if (ip := as_ip(item.host)) else 0 for item in replicas}
    if len(replicas) > 1 and versions not in ({4}, {6}):
        raise InputError("list replicas by IPv4 or by IPv6 address, or give one name for them all")
    return replicas


def target(replicas: list[Address]) -> str:
    """As gRPC names them."""
    ip = as_ip(replicas[0].host)
    return f"{f'ipv{ip.version}:' if ip else 'dns:///'}{','.join(map(str, replicas))}"
