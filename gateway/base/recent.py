"""A dictionary of limited size, which forgets what was stored longest ago."""

from collections import OrderedDict
from typing import TypeVar

Key = TypeVar("Key")
Item = TypeVar("Item")


class Recent(OrderedDict[Key, Item]):
    def __init__(self, limit: int) -> None:
        super().__init__()
        self._limit = limit

    def __setitem__(self, key: Key, item: Item) -> None:
        super().__setitem__(key, item)
        self.move_to_end(key)
        if len(self) > self._limit:
            self.popitem(last=False)
