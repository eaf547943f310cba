from gateway.wire import status
from tests.support import pdus
from tests.support.pdus import emission, iff, signal, transmitter


def test_each_radio_system_and_set_of_beams_is_a_subject_of_its_own():
    reports = [transmitter(1), transmitter(2), transmitter(1, 2), transmitter(1, exercise=2), pdus.receiver(1)]
    reports += [iff(1), iff(1, system=2), emission(1, [1]), emission(1, [2]), emission(1, [1, 2])]
    assert len(set(map(status.subject_of, reports)) - {None}) == len(reports)


def test_a_change_of_setting_keeps_the_subject():
    before = transmitter(1), iff(1), emission(1)
    after = transmitter(1, keyed=True), iff(1, squawk=7), emission(1, frequency_hz=1)
    assert list(map(status.subject_of, before)) == list(map(status.subject_of, after))


def test_what_is_cut_short_or_of_another_kind_has_no_subject():
    reports = emission(1, [1, 2])[:110], transmitter(1)[:28], transmitter(1, version=3), pdus.fire(1)
    assert set(map(status.subject_of, reports)) == {None}


def test_audio_is_voice_and_a_data_link_is_not():
    signals = signal(1, bytes(160)), signal(1, bytes(160), data_link=100), signal(1, bytes(160), encoding=0x4001)
    assert list(map(status.is_voice, signals)) == [True, False, False]


def test_a_signal_leads_to_its_transmitter_and_states_its_fields():
    assert status.transmitter_of(signal(1, bytes(160), radio=3)) == status.subject_of(transmitter(1, 3))
    assert status.signal_fields(signal(1, bytes(160))) == (1, 0, 8000, 1280, 160)


def test_unkeying_changes_only_the_transmit_state():
    keyed = transmitter(1, keyed=True)
    assert (status.is_keyed(keyed), status.unkeyed(keyed)) == (True, transmitter(1))
