"""Certificates and handshakes, between our own servers and clients on loopback."""

import re
import shutil

import grpc
import pytest
from cryptography import x509
from grpc import StatusCode

from tests.support.edge import (
    BUNDLE,
    NO_PROXY,
    PATIENCE_S,
    STOP,
    client,
    request,
    serving,
    status,
    until,
    widths,
)
from tsr_perception import InputError, Pipeline
from tsr_perception.edge.addresses import parse_replicas
from tsr_perception.edge.server import service as service_module
from tsr_perception.edge.server.service import Service
from tsr_perception.edge.server.settings import ServiceSettings
from tsr_perception.edge.tls import certificates
from tsr_perception.edge.tls.certificates import issue
from tsr_perception.edge.tls.credentials import (
    EDGE_ROLE,
    FILES,
    VEHICLE_ROLE,
    Credentials,
    read_credentials,
)


@pytest.fixture(autouse=True)
def _quiet_grpc_afterwards(monkeypatch):
    monkeypatch.setenv("GRPC_VERBOSITY", "NONE")  # `edge serve` turns it up, for TLS.


def test_only_our_own_vehicles_and_our_own_edge_understand_each_other(keys):
    ours, theirs = (read_credentials(str(keys / fleet / "car"), []) for fleet in ("ours", "theirs"))
    edge = read_credentials(str(keys / "ours/edge"), [], EDGE_ROLE)
    with serving(certificates=str(keys / "ours/edge")) as (address, _):
        with client(address, keys / "ours/car") as vehicle:
            assert vehicle.ask([STOP]).result() == widths([STOP[:, :48]])
        with client(address) as vehicle:
            assert vehicle.ask([STOP]).result() is None
            until(lambda: "need certificates" in vehicle.quality.last_failure)
        for identity in (ours[:1], (ours.authority, *theirs[1:]), edge):
            credentials = grpc.ssl_channel_credentials(*identity)
            with grpc.secure_channel(address, credentials, NO_PROXY) as channel:
                assert status(channel, request(9)) == StatusCode.UNAVAILABLE


def signed(keys, folder, days, role):
    """By our authority, for any number of days."""
    authority = certificates._authority(keys / "ours/authority")
    uses = (
        x509.ExtendedKeyUsage([role]),
        x509.SubjectAlternativeName([certificates._host("localhost")]),
    )
    certificates._write(folder, certificates._issue("one", days, authority, *uses), authority)
    return folder


@pytest.mark.parametrize(
    ("impostor", "cause"),
    [
        ("theirs/edge", "another authority"),
        ("ours/car", "a vehicle's certificate|not our edge's"),
        ("elsewhere/edge", "for another host"),
        ("expired", "has expired|out of date"),
        ("", "runs without certificates"),
    ],
)
def test_a_vehicle_takes_no_answer_from_an_impostor_and_says_why(
    keys, tmp_path, impostor, cause, caplog, monkeypatch
):
    shutil.copytree(keys, tmp_path, dirs_exist_ok=True)
    shutil.copytree(keys / "ours/authority", tmp_path / "elsewhere/authority")
    issue(tmp_path / "elsewhere", ["edge.invalid"], [], days=2)
    signed(keys, tmp_path / "expired", -0.5, EDGE_ROLE)
    ours = (keys / "ours/car/authority.pem").read_bytes()  # It would let us in.
    own = impostor and Credentials(
        ours, *((tmp_path / impostor / x).read_bytes() for x in FILES[1:])
    )
    monkeypatch.setattr(service_module, "read_credentials", lambda *_: own)  # No checks.
    with serving() as (address, _), client(address, keys / "ours/car") as vehicle:
        assert vehicle.ask([STOP]).result() is None
        until(lambda: re.search(cause, vehicle.quality.last_failure))
    assert caplog.text.count("the edge gave no answer") == 1


def test_both_ends_say_why_the_edge_refuses_a_vehicle(keys, start, tmp_path):
    server = start("--certificates", keys / "ours/edge", "--threads", 1)
    stranger = shutil.copytree(keys / "theirs/car", tmp_path / "stranger")
    shutil.copy(keys / "ours/car/authority.pem", stranger)
    expired = signed(keys, tmp_path / "expired", -0.5, VEHICLE_ROLE)
    for folder, cause in ((expired, "our certificate expired on"), (stranger, "our authority")):
        with client(server.address, folder) as vehicle:
            until(lambda cause=cause, vehicle=vehicle: cause in vehicle.quality.last_failure)
    server.terminate()
    assert re.search("CERTIFICATE_VERIFY_FAILED.*BAD_SIGNATURE", server.stderr.read(), re.DOTALL)


def test_a_certificate_that_cannot_work_is_refused_at_the_start(keys, refusal, tmp_path):
    serve = ("edge", "serve", "--listen", "127.0.0.1:0", "--threads", 1, "--certificates")
    assert "is not the edge's" in refusal(*serve, keys / "ours/car")
    assert "expired on" in refusal(*serve, signed(keys, tmp_path / "old", -0.5, EDGE_ROLE))
    with pytest.raises(InputError, match="is not a vehicle's"):
        read_credentials(str(keys / "ours/edge"), [])
    old = certificates._issue("authority", -0.5, None)
    certificates._write(tmp_path / "authority", old, old)
    assert "expired on" in refusal("edge", "certificates", tmp_path, "--vehicles", "car")
    orphan = shutil.copytree(keys / "ours/edge", tmp_path / "orphan")
    shutil.copy(tmp_path / "authority/authority.pem", orphan)
    assert "authority's certificate expired" in refusal(*serve, orphan)


def test_a_server_says_when_its_certificate_runs_out(keys, monkeypatch, caplog):
    monkeypatch.setattr(service_module, "CHECK_DATES_EVERY_S", 0.02)
    with serving(certificates=str(keys / "ours/edge")):
        monkeypatch.setattr("tsr_perception.edge.tls.credentials.out_of_date", lambda _: "expired")
        until(lambda: "no vehicle can connect, since our certificate expired" in caplog.text)


def test_mutual_tls_passes_through_the_simulated_link(keys):
    with serving(certificates=str(keys / "ours/edge")) as (address, _):
        settings = {"certificates": keys / "ours/car", "link": "5g", "edge_deadline_s": PATIENCE_S}
        with Pipeline(edge=address, **settings) as pipeline:
            assert next(pipeline.classify([STOP])).edge == BUNDLE.labels[48]


def test_beyond_loopback_neither_end_goes_without_certificates():
    for address in parse_replicas("192.0.2.1:1,0.0.0.0:1"):
        with pytest.raises(InputError, match="needs mutual TLS"):
            read_credentials("", [address])
    with pytest.raises(InputError, match="needs mutual TLS"):
        Service(BUNDLE.manifest, [widths], ServiceSettings(listen="0.0.0.0:0"))


def test_certificates_are_private_and_never_overwritten(cli, refusal, tmp_path):
    make = ("edge", "certificates", tmp_path)
    assert cli(*make, "--hosts", "edge.invalid", "--vehicles", "car-1")[0] == 0
    assert cli(*make, "--vehicles", "car-2")[1] == f"{tmp_path / 'car-2'}\n"
    assert len({path.read_bytes() for path in tmp_path.glob("*/authority.pem")}) == 1
    assert {path.stat().st_mode & 0o77 for path in tmp_path.rglob("*")} == {0}
    assert "exists already" in refusal(*make, "--vehicles", "car-1")
    assert "cannot name a vehicle" in refusal(*make, "--vehicles", "../car")
    assert "matching" in refusal("edge", "serve", "--certificates", tmp_path)
