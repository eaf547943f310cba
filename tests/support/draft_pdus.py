"""One of each required PDU of the January 1991 draft, put together field by field from its figures."""

from struct import pack

from tests.support.simnet_frames import ident

A, B, EVENT = (1, 2, 3), (4, 5, 6), (1, 2, 9)
TANK, SHELL, DIESEL = (
    pack(">BBH4B", *each) for each in ((1, 1, 168, 1, 1, 1, 0), (2, 8, 168, 2, 14, 2, 0), (7, 0, 0, 1, 2, 0, 0))
)
PLACE = pack(">3d", 6_378_148.2, 1000, 2000)


def draft(kind, *fields):
    return pack(">BBBx", 1, 1, kind) + b"".join(fields)


def state(azimuth=4011, elevation=4213):
    """It faces east on the equator, and speeds up. Its turret is a quarter turn to the left."""
    return draft(
        1, ident(A), bytes(2), TANK, pack(">I", 1000), PLACE, pack(">3f", 0, 5, 0), pack(">3f", 2, 0, 0),
        pack(">3i", 2**30, 0, -(2**30)), pack(">3i", 0, 0, 68_357), bytes(8), pack(">I", 0b101),
        pack(">B11s", 1, b"C66"), pack(">I3xB", 1 << 30, 2),
        pack(">2xHHHId", 0xFFFF, 0, 1, azimuth, 3 * 2**30), pack(">2xHHHId", 0xFFFF, 1, 1, elevation, 2**28),
    )  # fmt: skip


_SHOT = (
    ident(A)
    + ident(B)
    + bytes(6)
    + ident(EVENT)
    + pack(">I", 1000)
    + PLACE
    + SHELL
    + pack(">4H3f", 1000, 2000, 3, 2, 7, 8, 9)
)
_SUPPLY = DIESEL + pack(">f", 50)
_RADAR = pack(">3fIhBB8x4i", 1, 2, 3, 0, 60, 7, 1, 0, 2**29, 0, 2**28) + ident(B) + bytes(6)

EVERY_KIND = {
    1: state(),
    2: draft(2, _SHOT, pack(">f", 900)),
    3: draft(3, _SHOT, pack(">3fB3x3f", 1, 2, 3, 1, 0, 0, 0)),
    4: draft(4, ident(A), ident(B), pack(">I", 1000), ident(EVENT), pack(">2x3fd3f", 1, 2, 3, 60_000, 4, 5, 6)),
    5: draft(5, ident(A), pack(">2xI", 1000), ident(EVENT), pack(">xB", 1), _RADAR),
    6: draft(6, ident(A), ident(B), pack(">BB2x", 1, 1), _SUPPLY),
    7: draft(7, ident(A), ident(B), pack(">B3x", 2), _SUPPLY, _SUPPLY),
    8: draft(8, ident(A), ident(B), pack(">B3x", 1), _SUPPLY),
    9: draft(9, ident(A), ident(B)),
    10: draft(10, ident(A), ident(B), pack(">H2x", 1530)),
    11: draft(11, ident(A), ident(B), pack(">B3x", 3)),
    12: draft(12, ident(A), ident(B), pack(">3f3iI", 1, 2, 3, 4, 5, 6, 180)),
    13: draft(13, ident(B), ident(A), pack(">BB2x", 2, 90)),
}
