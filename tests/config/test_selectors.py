import pytest

from gateway.base.selector import Selector, Traits
from gateway.config.errors import ConfigError
from gateway.config.filters import Interest, Rule
from gateway.config.model import Priority
from gateway.config.order_of_battle import MAX_SCATTERED, UnitEntry, load_order_of_battle
from gateway.interest.aggregation.order_of_battle import UnitIndex
from gateway.interest.settings import Subscription
from gateway.interest.subscription import StatedInterest, SubscriptionReceiver, SubscriptionSender

TANK = Traits(1 << 48 | 1 << 32 | 3 << 16 | 7, 1, (1, 1, 225, 1, 1, 3, 0), "Tiger1")
OTHER = Traits(1 << 48 | 2 << 32 | 4 << 16 | 9, 2, (1, 2, 222, 20, 1, 0, 0), "Hind")
CHOICES = [
    *({"entity": each} for each in ("1:3:7", "1:3:1-8", "*:3:7", "1:*", "1.3.*", "1:2-3:*", ["9:9:9", "1:*:7"])),
    *({"simulator": each} for each in ("1:3", "1:*", "*:3", "0-1:1-3")),
    *({"entity_type": each} for each in ("1.1", "1:1:225:*", "1.*.223-225", ["3", "1.1"])),
    *({"force": each} for each in (1, "friendly", ["neutral", 1])),
    *({"marking": each} for each in ("TIGER?", "*ger*", ["x", "Tiger1"])),
]


@pytest.mark.parametrize("keys", CHOICES, ids=str)
def test_every_table_reads_a_selector_alike(keys):
    selectors = {
        Rule(action="deny", **keys).selector,
        Priority(rank="high", **keys).selector,
        Interest(**keys).selector,
        Interest(near="1km", far="2km", viewers=keys).viewers,
        UnitEntry(name="A", **keys).selector,
    }
    (selector,) = selectors
    assert [selector.matches_all(each) for each in (TANK, OTHER)] == [True, False]
    assert [UnitIndex([(5, selector)]).unit_of(each) for each in (TANK, OTHER)] == [5, 0]


@pytest.mark.parametrize("keys", CHOICES, ids=str)
def test_a_peer_is_told_of_the_same_selector(keys):
    subscription_sender, subscription_receiver, subscription = (
        SubscriptionSender(),
        SubscriptionReceiver(Subscription()),
        Subscription(is_choosy=True, listed=Interest(**keys).selector),
    )
    subscription_sender.state(StatedInterest(subscription))
    note = subscription_sender.next_note()
    subscription_receiver.take(note[0], note[1:])
    assert subscription_receiver.subscription == subscription


def test_a_viewer_that_makes_no_id_is_a_marking():
    viewers = Interest(near="1km", far="2km", viewers=["1:3:1-4", "1-66:2", "A1*"]).viewers
    assert viewers == Selector(entities=((1, 3, (1, 4)),), markings=("1-66:2", "A1*"))


def test_what_is_not_known_neither_fits_nor_fails():
    selector, unheard = Selector(forces=(1,), simulators=((1, 3),)), Traits(TANK.key)
    assert (selector.matches_all(unheard), selector.matches_any(unheard)) == (None, True)


def test_one_scattered_pattern_too_many_is_refused(tmp_path):
    ids = [f"*:1:{number}" for number in range(MAX_SCATTERED + 1)]
    (tmp_path / "units.toml").write_text(f"[[unit]]\nname = 'A'\nids = {ids}")
    with pytest.raises(ConfigError, match=f"units.toml:1: .*over {MAX_SCATTERED} items"):
        load_order_of_battle(tmp_path / "units.toml")
