"""A private certificate authority, which issues the edge's and vehicles' certificates."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta, timezone
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

from tsr_perception.common.errors import InputError
from tsr_perception.common.files import atomic_output
from tsr_perception.edge.addresses import HOST_NAME, as_ip, canonical_host
from tsr_perception.edge.tls.credentials import EDGE_ROLE, FILES, VEHICLE_ROLE, out_of_date

AUTHORITY, EDGE = "authority", "edge"
AUTHORITY_DAYS = 3650
Pair = tuple[ec.EllipticCurvePrivateKey, x509.Certificate]


def _issue(name: str, days: int, signer: Pair | None, *uses: x509.ExtensionType) -> Pair:
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(timezone.utc)
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])
    builder = x509.CertificateBuilder(
        issuer_name=signer[1].subject if signer else subject,
        subject_name=subject,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now - timedelta(days=1),  # Clocks differ.
        not_valid_after=now + timedelta(days=days),
    ).add_extension(x509.BasicConstraints(ca=not signer, path_length=None if signer else 0), True)
    for use in uses:
        builder = builder.add_extension(use, critical=False)
    return key, builder.sign(signer[0] if signer else key, hashes.SHA256())


def _write(folder: Path, pair: Pair, authority: Pair) -> None:
    pem = serialization.Encoding.PEM
    key = pair[0].private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    contents = (authority[1].public_bytes(pem), key, pair[1].public_bytes(pem))
    with atomic_output(folder) as draft:
        draft.mkdir(0o700)
        for name, content in zip(FILES, contents, strict=True):
            (draft / name).touch(0o600)
            (draft / name).write_bytes(content)


def _authority(folder: Path) -> Pair:
    if not folder.exists():
        pair = _issue("Sign Guard authority", AUTHORITY_DAYS, None)
        _write(folder, pair, pair)
    _, key_file, certificate_file = (folder / name for name in FILES)
    try:
        key = serialization.load_pem_private_key(key_file.read_bytes(), None)
        certificate = x509.load_pem_x509_certificate(certificate_file.read_bytes())
    except (ValueError, TypeError) as error:
        raise InputError(f"{folder} is damaged; restore it, or start in a new folder") from error
    if not isinstance(key, ec.EllipticCurvePrivateKey):
        raise InputError(f"{folder} was not made by this command; start in a new folder")
    if fault := out_of_date(certificate):
        raise InputError(f"the authority in {folder} {fault}; start in a new folder")
    return key, certificate


def _host(host: str) -> x509.GeneralName:
    if ip := as_ip(canonical_host(host)):
        return x509.IPAddress(ip)
    if not re.fullmatch(HOST_NAME, host):
        raise InputError(f"{host!r} is not a host; give a name or an IP address, without a port")
    return x509.DNSName(host)


def issue(folder: Path, hosts: Sequence[str], vehicles: Sequence[str], days: int) -> list[Path]:
    """The new folders. Each certificate has one role, so no vehicle can pose as the edge."""
    wanted: dict[str, list[x509.ExtensionType]] = {}
    if hosts:
        serving = x509.ExtendedKeyUsage([EDGE_ROLE])
        wanted[EDGE] = [serving, x509.SubjectAlternativeName(map(_host, hosts))]
    for name in vehicles:
        if not re.fullmatch(r"\w[\w-]{0,63}", name, re.ASCII) or name.lower() in (AUTHORITY, EDGE):
            raise InputError(f"{name!r} cannot name a vehicle; use letters, digits and dashes")
        wanted[name] = [x509.ExtendedKeyUsage([VEHICLE_ROLE])]
    if not wanted or not 1 <= days <= AUTHORITY_DAYS:
        raise InputError(f"give --hosts or --vehicles, and --days from 1 to {AUTHORITY_DAYS}")
    if taken := [name for name in wanted if (folder / name).exists()]:
        raise InputError(f"{folder / taken[0]} exists already; move it away to renew it")
    authority = _authority(folder / AUTHORITY)
    for name, uses in wanted.items():
        _write(folder / name, _issue(name, days, authority, *uses), authority)
    return [folder / name for name in wanted]
