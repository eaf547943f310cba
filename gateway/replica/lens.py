"""What a peer port needs from the layer that decides who is sent what. The two layers at each end talk in notes."""

from typing import Protocol

from gateway.base.arrays import Table

Notes = list[tuple[int, bytes]]  # channel and payload


class Lens(Protocol):
    @property
    def grades(self) -> Table:
        """For each row of the world, how many scales coarser than the finest it may go; or -1 if it is withheld.

        It is -2 as an entity ends in a state that must not be told.
        """

    @property
    def has_notes(self) -> bool: ...

    def wants_channel(self, channel: int) -> bool: ...

    def notes(self, now_ns: int, most_bytes: int) -> Notes: ...

    def show(self, now_ns: int, rows: list[int], is_shown: bool) -> Notes:
        """The peer is being told of these rows, or of their end. Returns the notes that must go with that."""

    def take_note(self, now_ns: int, time_ns: int, channel: int, note: bytes) -> None:
        """Raises ValueError for one that no gateway would send."""


class Doorman(Protocol):
    def greeting(self) -> bytes: ...

    def meet(self, now_ns: int, greeting: bytes) -> bool:
        """A peer process has said hello. False refuses it: nothing then crosses either way."""
