"""The link over real DTLS. No packet is lost, because OpenSSL's timers cannot follow simulated time."""

from gateway.host import keys
from gateway.host.dtls import DtlsCipher
from gateway.lab.line import LineSettings
from tests.link.bench import Bench


def test_two_sites_that_both_dial_join_talk_and_survive_a_restart(tmp_path):
    bench = Bench()
    near, far = bench.station("near", "192.0.2.1"), bench.station("far", "192.0.2.2")
    for station in (near, far):
        path = tmp_path / f"{station.name}.pem"
        station.fingerprint = keys.generate(path)
        station.make_cipher = lambda _, path=path: DtlsCipher(keys.load(path))
    bench.join(near, far, LineSettings(256e3, 0.05), both_dial=True)
    bench.connect(within_s=30)
    far.start()
    bench.run_until(lambda: far.link.up and len(near.port.greetings) == 2, within_s=30)
    near.link.write(0, b"TANK 1 " * 1000)
    bench.run_until(lambda: far.port.streams[0] == b"TANK 1 " * 1000, within_s=5)
    route = bench.routes["near", "far"]
    assert not any(b"TANK" in payload for payload in route.payloads)
    assert near.link.snapshot().sent_bytes == sum(size for _, size in route.sent)
