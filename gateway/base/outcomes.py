"""The fixed lists that logs, metrics and docs share. A member's name in lower case is its metric label."""

from enum import IntEnum, StrEnum


class Intake(IntEnum):
    """What became of a PDU that was heard on a LAN. Each has exactly one of these."""

    STATE = 0  # entity state, taken into the world
    MESSAGE = 1  # handed unchanged to the other ports
    HEARTBEAT = 2  # an unchanged, regular repeat, which the other ports regenerate
    STALE = 3  # entity state that a newer report had overtaken
    FLOOD = 4  # from a simulator that is over the LAN's flood limit
    COPY = 5  # put there again by a relay or a second gateway, or a gateway's probe for one


class Fate(IntEnum):
    """What became of a message at one port. Each has exactly one of these, once it is no longer waiting."""

    DELIVERED = 0  # put on the LAN, or acknowledged by the peer
    EXPIRED = 1  # older than its age limit
    QUEUE_FULL = 2
    SHED = 3  # part of a voice transmission for which the line had no room
    LOST = 4  # voice that the WAN dropped
    RESTART = 5  # in flight when the peer restarted
    NO_CHANNEL = 6  # the other side has no LAN on its channel
    SUPERSEDED = 7  # a status report, such as a Transmitter, that was still waiting when a newer one came
    DENIED = 8  # by a rule
    IRRELEVANT = 9  # outside the peer's interest


class ShotFate(StrEnum):
    """What became of a Fire or a Detonation at one site. The values are the letters of a receipt."""

    DELIVERED = "d"  # put on the site's LAN
    # It reached the gateway, and went on to the sites behind it.
    NO_LAN = "n"  # the site is a hub with no LAN on its channel
    LAN_DOWN = "w"
    LAN_FULL = "l"  # the queue for the LAN
    UNTRANSLATED = "t"  # the LAN's dialect cannot say it
    # It stopped on the way, so the sites behind did not get it either.
    EXPIRED = "e"
    QUEUE_FULL = "q"
    DENIED = "r"
    IRRELEVANT = "i"
    NO_CHANNEL = "c"
    UNCONFIRMED = "u"  # a gateway restarted before its receipt came

    @property
    def is_on_the_way(self) -> bool:
        return self.value in "eqricu"

    @property
    def is_loss(self) -> bool:
        """False for what was left out on purpose."""
        return self.value in "wltequ"


class Traffic(IntEnum):
    """The classes that share a line, most urgent first."""

    CONTROL = 0  # headers, handshakes, acknowledgements, keepalives and the management plane
    EVENT = 1
    VOICE = 2
    STATE = 3
    BULK = 4  # and everything in exact fidelity


class Level(IntEnum):
    """The overload ladder of one peer's line."""

    CLEAR = 0  # everything crosses at the finest tolerance
    COARSE = 1  # every report crosses, in coarser steps
    THINNED = 2  # thresholds are wider, for the least important entities first
    SHEDDING = 3  # messages are being dropped, or the widest thresholds are not enough


class Quality(IntEnum):
    """How a transmission's speech crosses a line, from the worst to the best."""

    REFUSED = 0
    CODEC2_1600 = 1
    CODEC2_3200 = 2
    OPUS_8K = 3
    OPUS_12K = 4
    EXACT = 5
