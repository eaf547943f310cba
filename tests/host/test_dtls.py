import datetime
import random
import time

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from OpenSSL import SSL

from gateway.base.clock import NEVER
from gateway.host import dtls, keys
from gateway.host.dtls import MAX_RECORDS, DtlsCipher, DtlsSession

CALLER = ("192.0.2.1", 7400)


def cipher() -> DtlsCipher:
    """Its certificate expired long ago."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    dates = datetime.datetime(2001, 1, 1), datetime.datetime(2002, 1, 1)
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, *dates).sign(key, hashes.SHA256())
    return DtlsCipher(keys.Identity(key, certificate, keys.fingerprint_of(certificate)))


KNOX, RUCKER, STRANGER = cipher(), cipher(), cipher()


def call(caller=KNOX, answerer=RUCKER, max_bytes=1200) -> tuple[DtlsSession, DtlsSession]:
    """Knox expects Rucker and Rucker expects Knox, whoever really takes their places."""
    return caller.dial(0, [RUCKER.fingerprint], max_bytes), answerer.answer(0, CALLER, [KNOX.fingerprint], max_bytes)


def converse(one: DtlsSession, other: DtlsSession, path=list) -> list[bytes]:
    """Carry flights to and fro through `path`. Returns all that was sent."""
    sent = []
    for speaker, subscription_receiver in [(one, other), (other, one)] * 4:
        flight = speaker.handshake(time.monotonic_ns())
        sent += flight
        for datagram in path(flight):
            subscription_receiver.receive(time.monotonic_ns(), datagram)
    return sent


def established() -> tuple[DtlsSession, DtlsSession]:
    dial, answer = call()
    converse(dial, answer)
    return dial, answer


def test_pinned_sites_prove_themselves_whatever_their_certificates_dates():
    dial, answer = established()
    assert (dial.peer_fingerprint, answer.peer_fingerprint) == (RUCKER.fingerprint, KNOX.fingerprint)
    assert dial.deadline_ns == answer.deadline_ns == NEVER


@pytest.mark.parametrize("size", [1, 2, 100, 1178, 8950])
def test_a_record_costs_22_bytes_and_hides_its_text(size):
    dial, answer = established()
    for speaker, subscription_receiver in ((dial, answer), (answer, dial)):
        sealed = speaker.seal(b"M" * size)
        assert len(sealed) == size + KNOX.overhead_bytes == size + 22
        assert b"MMMMMM" not in sealed
        assert subscription_receiver.receive(0, sealed) == [b"M" * size]


@pytest.mark.parametrize("max_bytes", [352, 576, 1200, 8972])
def test_the_handshake_fits_the_mtu(max_bytes):
    dial, answer = call(max_bytes=max_bytes)
    assert max(map(len, converse(dial, answer))) <= max_bytes
    assert dial.peer_fingerprint and answer.peer_fingerprint


def test_every_part_of_a_client_hello_is_an_opening_and_nothing_else_is():
    dial, answer = call()
    hello = dial.handshake(0)
    assert len(hello) > 1 and all(map(RUCKER.is_opening, hello))
    for datagram in hello:
        answer.receive(0, datagram)
    others = [*answer.handshake(0), established()[0].seal(b"data"), b"", b"\x16", hello[0][:-1]]
    assert not any(map(RUCKER.is_opening, others))


def test_an_unproved_address_is_sent_less_than_it_sent():
    dial, answer = call()
    hello = dial.handshake(0)
    for datagram in hello:
        answer.receive(0, datagram)
    assert 0 < sum(map(len, answer.handshake(0))) < sum(map(len, hello)) / 4


def test_a_caller_with_the_wrong_key_is_explained_at_both_ends():
    dial, answer = call(caller=STRANGER)
    converse(dial, answer)
    assert answer.peer_fingerprint is None
    assert f"its fingerprint is {STRANGER.fingerprint}" in answer.failure
    assert "refused this site's fingerprint" in dial.failure and STRANGER.fingerprint in dial.failure
    assert dial.seal(b"secret") == b""


def test_an_answerer_with_the_wrong_key_is_explained_at_both_ends():
    dial, answer = call(answerer=STRANGER)
    converse(dial, answer)
    assert dial.peer_fingerprint is None and answer.peer_fingerprint is None
    assert f"its fingerprint is {STRANGER.fingerprint}" in dial.failure
    assert "refused this site's fingerprint" in answer.failure and STRANGER.fingerprint in answer.failure


@pytest.mark.parametrize(("newest_version", "reason"), [(0xFEFD, "protocol"), (0xFEFC, "certificate")])
def test_a_client_with_an_old_version_or_no_certificate_is_refused(newest_version, reason):
    context = SSL.Context(SSL.DTLS_METHOD)
    context.set_max_proto_version(newest_version)
    client, answer = SSL.Connection(context), call()[1]
    client.set_connect_state()
    while answer.failure is None:
        with pytest.raises(SSL.WantReadError):
            client.recv(100)
        answer.receive(0, client.bio_read(65_536))
        for datagram in answer.handshake(0):
            client.bio_write(datagram)
    assert answer.peer_fingerprint is None and reason in answer.failure
    assert "fingerprint" not in answer.failure


def test_a_replay_gives_nothing_and_a_late_record_still_opens():
    dial, answer = established()
    first, second = dial.seal(b"first"), dial.seal(b"second")
    assert [answer.receive(0, each) for each in (second, second, first, first)] == [[b"second"], [], [b"first"], []]


def test_records_that_share_a_datagram_all_open():
    dial, answer = established()
    assert answer.receive(0, dial.seal(b"one") + dial.seal(b"two") + b"rubbish") == [b"one", b"two"]


def test_only_so_many_records_of_one_datagram_are_tried():
    dial, answer = established()
    assert len(answer.receive(0, b"".join(dial.seal(b"x") for _ in range(2000)))) == MAX_RECORDS


def test_garbage_never_harms_an_established_session():
    chance, (dial, answer) = random.Random(1), call()
    samples = [*converse(dial, answer), *converse(*call()), established()[0].seal(b"foreign"), dial.seal(b"x" * 40)]
    answer.receive(0, samples[-1])
    samples.append(bytes.fromhex("15fefd000000000000006300020228"))  # a fatal alert in clear text
    for size in (*range(40), 16_400, 16_402, 17_000, 65_000):
        samples += [bytes([first, 1, 2]) + size.to_bytes(2) + bytes(size) for first in range(0x20, 0x40, 3)]
    for sample in samples * 3:
        spoilt = bytearray(sample)
        spoilt[chance.randrange(min(len(spoilt), 30))] = chance.randrange(256)
        for garbage in (sample, bytes(spoilt), sample[: chance.randrange(len(sample))], chance.randbytes(60)):
            assert dial.receive(0, garbage) == answer.receive(0, garbage) == []
    assert dial.failure is None and answer.failure is None
    assert answer.receive(0, dial.seal(b"still here")) == dial.receive(0, answer.seal(b"still here")) == [b"still here"]


def test_a_damaged_handshake_never_raises():
    chance = random.Random(2)

    def damage(flight):
        spoilt = [bytearray(each) for each in flight]
        for datagram in spoilt:
            if chance.random() < 0.3:
                datagram[chance.randrange(min(len(datagram), 150))] = chance.randrange(256)
        return map(bytes, spoilt)

    outcomes = set()
    for _ in range(150):
        dial, answer = call()
        converse(dial, answer, damage)
        outcomes.add((answer.peer_fingerprint, answer.failure is not None))
    assert outcomes == {(KNOX.fingerprint, False), (None, True), (None, False)}


def test_a_handshake_survives_the_traffic_of_an_old_session_and_of_a_crossing_call():
    old_dial, old_answer = established()
    crossing = RUCKER.dial(0, [KNOX.fingerprint], 1200).handshake(0)
    dial, answer = call()
    for datagram in crossing:
        dial.receive(0, datagram)

    def noisy(flight):
        return [old_dial.seal(b"old"), old_answer.seal(b"old"), *flight, old_dial.seal(b"old")]

    converse(dial, answer, noisy)
    assert answer.receive(0, dial.seal(b"new")) == [b"new"]


def test_a_caller_that_starts_again_from_the_same_port_is_answered():
    abandoned, answer = call()
    for datagram in abandoned.handshake(0):
        answer.receive(0, datagram)
    answer.handshake(0)
    dial = call()[0]
    converse(dial, answer)
    assert answer.receive(0, dial.seal(b"again")) == [b"again"]


def test_a_handshake_recovers_from_the_loss_of_any_one_datagram():
    def losing(number):
        numbers = iter(range(1000))
        return lambda flight: [each for each in flight if next(numbers) != number]

    calls = [(*call(), losing(number)) for number in range(len(converse(*call())))]
    until_s = time.monotonic() + 20
    while not all(dial.peer_fingerprint and answer.peer_fingerprint for dial, answer, _ in calls):
        assert time.monotonic() < until_s
        for dial, answer, path in calls:
            converse(dial, answer, path)
        time.sleep(0.05)  # OpenSSL's timers use real time
    assert all(answer.receive(0, dial.seal(b"through")) == [b"through"] for dial, answer, _ in calls)


def test_records_are_packed_in_order_up_to_the_limit():
    assert dtls.pack([b"aaa", b"bb", b"c", b"ddddd"], 5) == [b"aaabb", b"c", b"ddddd"]
