"""Prints a digest of all that the coder makes of extreme motion and of noise, for comparing two ways of running it."""

import hashlib

from gateway.replica.coding.codec import Decoder
from tests.replica.coding.bench import extreme_frames, noise_frames


def digest() -> str:
    transcript, decoder = hashlib.sha256(), Decoder()
    for _, payload, _ in extreme_frames(seed=5, count=40).sent.values():
        transcript.update(payload)
    for packet in noise_frames(seed=5, count=80):
        _, frame = decoder.decode(*packet)
        assert frame is not None
        transcript.update(repr([frame.states[name].tolist() for name in frame.states.dtype.names]).encode())
    return transcript.hexdigest()


if __name__ == "__main__":
    print(digest())
