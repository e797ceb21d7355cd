"""Loads and validates one end's TLS credentials, required anywhere but on loopback."""

import ssl
from collections.abc import Iterable
from datetime import datetime, timezone
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.x509.oid import ExtendedKeyUsageOID

from tsr_perception.common.errors import InputError
from tsr_perception.edge.addresses import Address

FILES = ("authority.pem", "key.pem", "certificate.pem")
EDGE_ROLE, VEHICLE_ROLE = ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH


def out_of_date(certificate: x509.Certificate) -> str:
    """Empty while it is valid."""
    now, start = datetime.now(timezone.utc), certificate.not_valid_before_utc
    if now > certificate.not_valid_after_utc:
        return f"expired on {certificate.not_valid_after_utc:%Y-%m-%d}"
    return f"holds only from {start:%Y-%m-%d}, and our clock says {now:%Y-%m-%d}" * (now < start)


class Credentials(NamedTuple):
    authority: bytes
    key: bytes
    certificate: bytes

    def out_of_date(self) -> str:
        if own := out_of_date(x509.load_pem_x509_certificate(self.certificate)):
            return f"our certificate {own}"
        faults = list(map(out_of_date, x509.load_pem_x509_certificates(self.authority)))
        return f"our authority's certificate {faults[0]}" if all(faults) else ""

    def can_play(self, role: x509.ObjectIdentifier) -> bool:
        parts = (x.value for x in x509.load_pem_x509_certificate(self.certificate).extensions)
        return all(role in part for part in parts if isinstance(part, x509.ExtendedKeyUsage))


def read_credentials(
    folder: str, addresses: Iterable[Address], role: x509.ObjectIdentifier = VEHICLE_ROLE
) -> Credentials | None:
    """An out-of-date vehicle still starts: it can drive alone, and may set its clock late."""
    if not folder:
        if remote := [address for address in addresses if not address.is_loopback]:
            raise InputError(
                f"{remote[0]} is not on loopback, so it needs mutual TLS; set certificates to a "
                "folder that `sign-guard edge certificates` made"
            )
        return None
    authority, key, certificate = paths = [Path(folder, name).expanduser() for name in FILES]
    try:  # gRPC would only fail each connection, without saying why.
        context = ssl.create_default_context(cafile=authority)
        context.load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise InputError(
            f"{folder} does not hold a matching {', '.join(FILES)} ({error.strerror}); give the "
            "edge's or one vehicle's folder from `sign-guard edge certificates`"
        ) from error
    identity = Credentials(*(path.read_bytes() for path in paths))
    if not identity.can_play(role):
        wanted = "the edge's" if role == EDGE_ROLE else "a vehicle's"
        raise InputError(f"the certificate in {folder} is not {wanted}; give {wanted} folder")
    if role == EDGE_ROLE and (fault := identity.out_of_date()):
        raise InputError(f"{folder}: {fault}; `sign-guard edge certificates` makes a new one")
    return identity
