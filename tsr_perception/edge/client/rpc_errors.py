"""Translates gRPC errors into messages that say what to put right."""

import re

import grpc

from tsr_perception.edge.tls.credentials import Credentials

LONGEST_CAUSE = 200
# What gRPC and its TLS library say, from release 1.62 on. The first that matches counts.
HANDSHAKE_CAUSES = {
    "certificate has expired": "the edge's certificate has expired, or our clock is wrong",
    "not yet valid": "the edge's certificate is not valid yet, or our clock is wrong",
    "certificate purpose": "the edge uses a vehicle's certificate",
    "Hostname Verification|not in peer certificate": "the edge's certificate is for another host",
    "BAD_SIGNATURE|issuer certificate|self.signed": "the edge has another authority",
    "CERTIFICATE_VERIFY_FAILED": "the edge's certificate is out of date, or is not our edge's",
    "WRONG_VERSION_NUMBER": "the edge runs without certificates",
}
# An edge that refuses us only hangs up.
HUNG_UP = "last error.*(Socket closed|reset by peer|Broken pipe|end of TCP stream)"


def _hung_up(identity: Credentials | None) -> str:
    if identity is None:
        return "the edge hung up; it may be down, or need certificates"
    return identity.out_of_date() or (
        "the edge hung up; it may be down, or not know our authority, as its log would say"
    )


def cause_of(error: grpc.aio.AioRpcError, identity: Credentials | None) -> str:
    if error.code() == grpc.StatusCode.DEADLINE_EXCEEDED:
        return "no reply in time"
    details = " ".join(str(error.details()).split())
    for pattern, cause in HANDSHAKE_CAUSES.items():
        if re.search(pattern, details):
            return f"the TLS handshake failed: {cause}"
    return _hung_up(identity) if re.search(HUNG_UP, details) else details[-LONGEST_CAUSE:]
