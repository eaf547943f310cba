"""What one spoke wishes for must never make a hub say more than its other peers will take."""

import pytest

from gateway.interest.settings import Wish
from gateway.interest.statement import MAX_MEMBERS, MAX_WISH_BYTES, Statement, Teller, united

MANY = range(10**6, 10**6 + MAX_WISH_BYTES // 8)


@pytest.mark.parametrize("others", [[], [Statement(Wish(channels=(1,), bands=()))]], ids=["alone", "with another"])
@pytest.mark.parametrize(
    "greedy",
    [
        Statement(Wish(channels=tuple(MANY))),
        Statement(Wish(channels=(1,), bands=tuple(zip(MANY, MANY, strict=True)))),
        Statement(Wish(is_choosy=True), simulators=frozenset(each.to_bytes(5) for each in range(MAX_MEMBERS + 1))),
    ],
    ids=["channels", "bands", "simulators"],
)
def test_a_statement_that_is_too_long_to_pass_on_becomes_a_short_one_for_more(greedy, others):
    teller, statement = Teller(), united([greedy, *others])
    teller.state(statement)
    assert sum(map(len, iter(teller.next_note, None))) < 1000
    assert not statement.wish.is_choosy and statement.wish.bands is None and statement.wish.channels in (None, (1,))
