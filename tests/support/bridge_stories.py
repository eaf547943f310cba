"""SIMNET LANs in the story harness."""

from tests.support import simnet_frames as frames
from tests.support.exercise import Exercise, site_config
from tests.support.simnet_tank import APPEARANCE, apdus_in

# Where tests.support.bridge_rig puts its DIS entities.
SIMNET = {"protocol": "simnet", "origin": "0,0,0", "projection": "tangent"}


def local_bridge(*lans):
    exercise = Exercise()
    place = exercise.add(site_config("bridge", [], list(lans or (SIMNET, {}))))
    exercise.begin(connected=False)
    return exercise, place


def heard(place, lan=0):
    return [apdu for payload in place.payloads(lan) for apdu in apdus_in(payload)]


def appearances(place, lan=0):
    return [apdu for apdu in heard(place, lan) if apdu.kind == APPEARANCE]


def messages(place, lan=0):
    return [apdu.whole for apdu in heard(place, lan) if apdu.kind != APPEARANCE]


def tank(vehicle=(1, 1, 1), **fields):
    return frames.datagram(frames.appearance(vehicle, **fields), vehicle[:2])
