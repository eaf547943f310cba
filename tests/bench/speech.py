"""What recoded speech costs: each gateway's CPU, and the delay that it adds to shots.

Mu-law radios talk without a pause over 2 Mbit/s, where 100 of them would need 6.6. Twenty shots a second go with them.
"""

import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from tests.bench.processes import cpu_s
from tests.bench.tables import Row
from tests.support.gateways import start, wait_until_linked
from tests.support.talkers import conversation, play
from tests.system.sites import Site

TALKERS, SECONDS = 100, 15


def measure(scale: float) -> list[Row]:
    return [_run(round(TALKERS * scale * share), "2Mbit") for share in (0, 0.4, 1)]


def _run(talkers: int, rate: str) -> Row:
    datagrams = conversation(talkers, SECONDS, shots_a_second=20)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        near, far = Site(stack, folder, "near"), Site(stack, folder, "far")
        near.knows(far, address=far.address, rate=rate)
        far.knows(near, rate=rate)
        start(near, far)
        wait_until_linked(near, far)
        before_s = [cpu_s(site.process.pid) for site in (near, far)]
        sent, heard = play(near, far, datagrams)
        cores = [(cpu_s(site.process.pid) - each) / SECONDS for site, each in zip((near, far), before_s, strict=True)]
        exact = near.metric("peer_speech_signals_total", quality="exact")
    arrivals_ns = {pdu: time_ns for time_ns, pdu in heard}
    shots_ms = [(arrivals_ns[pdu] - time_ns) / 1e6 for time_ns, pdu in sent if pdu[2] == 2]
    said, got = (sum(pdu[2] == 26 for _, pdu in each) for each in (sent, heard))
    return {
        "Talkers": str(talkers),
        "Signals delivered": f"{got:,} of {said:,}",
        "Of those, exact": f"{exact:,.0f}",
        "Sender's core": f"{cores[0]:.0%}",
        "Receiver's core": f"{cores[1]:.0%}",
        "Shots: median, 99%, worst": ", ".join(f"{each:.1f}" for each in np.percentile(shots_ms, [50, 99, 100]))
        + " ms",
    }
