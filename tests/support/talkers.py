"""Plays radios and shots to a real gateway in real time, and listens at another."""

import select
import time

from tests.support import pdus
from tests.support.radios import talk


def conversation(talkers, seconds, shots_a_second=0):
    """The radios start one after another, within a second."""
    said = [
        (time_ns + 10**9 * speaker // (talkers + 1), pdu)
        for speaker in range(1, talkers + 1)
        for time_ns, pdu in talk(speaker, seconds, frequency_hz=30_000_000 + 25_000 * speaker)
    ]
    times_s = [2 + shot / shots_a_second for shot in range(round((seconds - 2) * shots_a_second))]
    return sorted(
        said + [(round(1e9 * each), pdus.fire(500, 501, time_s=each)) for each in times_s], key=lambda d: d[0]
    )


def play(near, far, datagrams):
    """Returns what was sent and what was heard, each with its real time."""
    sent, heard, start_ns = [], [], time.monotonic_ns()
    for time_ns, payload in [*datagrams, (datagrams[-1][0] + 10**9, None)]:
        while select.select([far.simulator], [], [], max(0, start_ns + time_ns - time.monotonic_ns()) / 1e9)[0]:
            heard.append((time.monotonic_ns(), far.simulator.recv(65_536)))
        if payload:
            sent.append((time.monotonic_ns(), payload))
            near.say(payload)
    return sent, heard
