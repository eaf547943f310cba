"""Bad input, floods and the limits of the table."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from gateway.base.batch import SPAN, Batch
from gateway.base.outcomes import Intake
from gateway.lan import status_reports
from gateway.world.table import MAX_ENTITIES
from tests.lan import mutations
from tests.lan.bench import Bench
from tests.support import pdus
from tests.support.pdus import DEACTIVATED, fire, tank


def test_damaged_datagrams_are_counted_and_cross_unchanged():
    mutations.main(seed=1, count=3000)


def test_no_damaged_datagram_is_read_out_of_bounds():
    """Interpreted, every index is checked, as with NUMBA_BOUNDSCHECK=1 but with no second compilation to wait for."""
    command = [sys.executable, "-c", "from tests.lan.mutations import main; main(seed=2, count=600)"]
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    result = subprocess.run(command, cwd=Path(__file__).parents[2], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_datagrams_full_of_the_smallest_pdus_are_taken_whole():
    bench = Bench()
    bench.send(*[pdus.pdu(200, 0, b"") * 5458] * 4)
    assert bench.inner.snapshot().intake[Intake.MESSAGE] == 4 * 5458


def test_a_flood_costs_only_its_own_simulator_and_not_its_shots():
    bench = Bench(inner={"flood_limit": 100})
    bench.send(*(tank(number) for number in range(900)), fire(1), tank((1, 2, 1)))
    bench.run(0.3)
    assert bench.inner.snapshot().intake[Intake.FLOOD] == 400
    assert (fire(1) in bench.payloads(), len(pdus.states(bench.heard, (1, 2, 1)))) == (True, 1)
    assert ["simulator 1:1 sends over 100 PDUs a second" in note for note in bench.notes] == [True]
    bench.send(*(tank(number, 0.3) for number in range(25)))
    assert bench.inner.snapshot().intake[Intake.FLOOD] == 400


def crowd(count, **fields):
    """So many that they are made by numpy: 10,000 from each simulator."""
    data, numbers = np.tile(np.frombuffer(tank(0, **fields), np.uint8), (count, 1)), np.arange(count)
    data[:, 15], data[:, 16], data[:, 17] = numbers // 10_000, numbers % 10_000 >> 8, numbers % 10_000 & 0xFF
    spans = np.zeros(count, SPAN)
    spans["start"], spans["size"] = 144 * numbers, 144
    return Batch(data.ravel(), spans)


def test_a_full_table_is_shown_and_further_entities_cross_unchanged_until_it_has_room():
    bench, extra = Bench(), tank((2, 2, 2))
    bench.keeps = False
    bench.inner.hear(0, crowd(MAX_ENTITIES))
    bench.send()
    bench.run(1)
    assert bench.world.live == MAX_ENTITIES >= 250_000
    assert bench.outer.snapshot().sent_datagrams >= MAX_ENTITIES
    bench.send(extra)
    bench.run(0.3)
    assert bench.inner.snapshot().intake[Intake.MESSAGE] == bench.outer.snapshot().offered == 1
    assert ["is full" in note for note in bench.notes] == [True]
    bench.inner.hear(0, crowd(MAX_ENTITIES, time_s=2, appearance=DEACTIVATED))
    bench.run(8)
    bench.send(extra)
    assert (bench.world.live, bench.inner.snapshot().intake[Intake.MESSAGE]) == (1, 1)


def test_heartbeats_beyond_the_limit_are_forwarded(monkeypatch):
    monkeypatch.setattr(status_reports, "MAX_SUBJECTS", 3)
    bench = Bench()
    for _ in range(5):
        bench.send(*(pdus.transmitter(number) for number in range(5)))
        bench.run(2)
    assert bench.inner.snapshot().intake[Intake.HEARTBEAT] == 2 * 3
    assert len([time_ns for time_ns, _ in bench.heard if time_ns < 9e9]) == 5 * 5
