import pytest

from gateway.base.batch import Batch


@pytest.mark.parametrize("payloads", [[], [b""], [b"one", b"", b"three"]])
def test_a_batch_gives_back_its_datagrams_and_their_times(payloads):
    batch = Batch.of(payloads, range(len(payloads)))
    assert list(batch) == list(enumerate(payloads))
    assert batch.data.flags.writeable
