"""No kernel is compiled while traffic waits."""

import subprocess
import sys
from pathlib import Path

# In a process of its own, since other tests call kernels with other types.
STORY = """
from gateway.base import shortcut
from gateway.base.kernel import KERNELS
from gateway.site.site import prepare
from tests.support import pdus
from tests.support.exercise import two_sites
from tests.support.tracks import every

def signatures():
    return {(each.__module__, each.__name__, str(types)) for each in KERNELS for types in each.signatures}

def reports(time_s):
    yield from (pdus.tank(n, time_s, aside_m=time_s**2, records=[pdus.joint(time_s)]) for n in range(int(time_s), 40))
    yield pdus.tank(int(time_s) - 1 + 60, time_s, appearance=pdus.DEACTIVATED)
    yield pdus.tank(int(time_s) + 60, time_s)
    yield from (pdus.fire(39, 38), pdus.transmitter(1, keyed=True), pdus.signal(1, bytes(160)), b"junk")

shortcut.is_open = False
prepare()
prepared = signatures()
assert len(prepared) == len(KERNELS)
lans = [{"timeouts": {"1:1": "3s"}}, {}]
exercise = two_sites("56kbit", loss="20%", jitter="80ms", near_lan=lans, priority=[{"rank": "high", "force": 1}])
exercise.near.play(every(0.5, 25, reports))
exercise.far.send(pdus.stop(), after_s=2)
exercise.far.send(pdus.start(), after_s=4)
exercise.cut(7, after_s=5)
exercise.after(18, exercise.near.restart)
exercise.run(35)
assert pdus.states(exercise.far.heard)
assert signatures() == prepared, signatures() - prepared
"""


def test_no_signature_appears_after_prepare():
    result = subprocess.run(
        [sys.executable, "-c", STORY], cwd=Path(__file__).parents[2], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
