from gateway.wire import dis, emissions
from gateway.wire.mentions import mentions, named_keys
from tests.support import pdus, watching


def keys(*entities, **header):
    return [dis.key_at(pdus.tank(entity, **header)) for entity in entities]


def test_an_event_names_its_issuer_its_target_and_its_munition():
    assert named_keys(pdus.fire(1, 2, munition=3, exercise=9)) == keys(1, 2, 3, exercise=9)
    assert named_keys(pdus.fire(1)) == named_keys(pdus.fire(1, 2)[:22]) == keys(1)


def test_an_entity_that_is_numbered_zero_is_named_too():
    assert named_keys(pdus.fire((1, 1, 0), 2)) == keys((1, 1, 0), 2)


def test_a_laser_names_the_entity_at_its_aimpoint():
    shot = watching.laser_fire(1, 2)
    assert named_keys(shot) == keys(1, 2)
    assert mentions(shot).targets == keys(2)


def test_an_emission_that_is_cut_short_has_no_numbers_and_keeps_its_whole_beams():
    whole = pdus.emission(1, beams=(4, 5))
    assert emissions.numbers_of(whole) == bytes((1, 2, 4, 5))
    assert all(emissions.numbers_of(whole[:size]) is None for size in range(len(whole)))
    assert emissions.is_radiating(whole[:-1]) and not emissions.is_radiating(whole[:-53])
