"""The benchmark is run by hand. This keeps it from rotting between runs."""

from gateway.base.batch import IP_UDP_BYTES, Batch
from gateway.lab.traffic import battle
from tests.bench import __main__, carriers, live  # noqa: F401, so that every part is imported
from tests.bench.traffic import Battle


def test_a_battle_through_a_relay_is_counted_and_compared():
    times_ns, payloads = zip(*battle(40, 1.2), strict=True)
    with carriers.zstd("each") as carrier:
        run = live.run(Battle(40, Batch.of(payloads, times_ns), warm_up_s=0.2, measured_s=1), carrier)
    assert run.comparison.entities == 40
    assert IP_UDP_BYTES < run.line_bytes_a_pdu < IP_UDP_BYTES + 2 * max(map(len, payloads))
    assert run.cpu_s_a_pdu > 0 and run.quality
