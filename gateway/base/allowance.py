"""A token bucket that may go into debt, for work whose cost is known only once it is done."""

from gateway.base.clock import SECOND


class Allowance:
    def __init__(self, now_ns: int, per_s: float, most: float) -> None:
        self.per_s, self.most = per_s, most
        self._credit, self._filled_ns = most, now_ns

    def is_open(self, now_ns: int) -> bool:
        """Refill the bucket, and say whether it is out of debt."""
        self._credit = min(self.most, self._credit + max(0, now_ns - self._filled_ns) * self.per_s / SECOND)
        self._filled_ns = now_ns
        return self._credit >= 0

    def spend(self, amount: float) -> None:
        self._credit -= amount

    def take(self, now_ns: int, amount: float) -> bool:
        """Spend that much, unless the bucket is in debt. Returns whether it did."""
        if is_open := self.is_open(now_ns):
            self.spend(amount)
        return is_open
