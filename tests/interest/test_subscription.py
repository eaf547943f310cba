"""What one spoke wishes for must never make a hub say more than its other peers will take."""

import pytest

from gateway.interest.settings import Subscription
from gateway.interest.subscription import (
    MAX_MEMBERS,
    MAX_SUBSCRIPTION_BYTES,
    StatedInterest,
    SubscriptionSender,
    united,
)

MANY = range(10**6, 10**6 + MAX_SUBSCRIPTION_BYTES // 8)


@pytest.mark.parametrize(
    "others", [[], [StatedInterest(Subscription(channels=(1,), bands=()))]], ids=["alone", "with another"]
)
@pytest.mark.parametrize(
    "greedy",
    [
        StatedInterest(Subscription(channels=tuple(MANY))),
        StatedInterest(Subscription(channels=(1,), bands=tuple(zip(MANY, MANY, strict=True)))),
        StatedInterest(
            Subscription(is_choosy=True), simulators=frozenset(each.to_bytes(5) for each in range(MAX_MEMBERS + 1))
        ),
    ],
    ids=["channels", "bands", "simulators"],
)
def test_a_statement_that_is_too_long_to_pass_on_becomes_a_short_one_for_more(greedy, others):
    subscription_sender, statement = SubscriptionSender(), united([greedy, *others])
    subscription_sender.state(statement)
    assert sum(map(len, iter(subscription_sender.next_note, None))) < 1000
    assert (
        not statement.subscription.is_choosy
        and statement.subscription.bands is None
        and statement.subscription.channels in (None, (1,))
    )
