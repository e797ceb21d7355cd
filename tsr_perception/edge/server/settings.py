"""The edge service's settings."""

from typing import Annotated

from msgspec import Meta, Struct


class ServiceSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    listen: Annotated[
        str, Meta(description="HOST:PORT; anywhere but on loopback it needs --certificates")
    ] = "127.0.0.1:50051"
    certificates: Annotated[
        str, Meta(description="the edge's folder from `edge certificates`, for mutual TLS")
    ] = ""
    metrics: Annotated[
        str, Meta(description="HOST:PORT for Prometheus to read, as plain HTTP; none if empty")
    ] = ""
    rate: Annotated[
        int, Meta(ge=10, description="requests plus crops that one vehicle may send a second")
    ] = 100
    queue: Annotated[
        int, Meta(ge=8, le=4096, description="crops that may wait; more are refused at once")
    ] = 32
