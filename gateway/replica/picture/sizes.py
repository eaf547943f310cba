"""Running means of what entity state takes on the line, by which a frame is planned before it is coded."""

from dataclasses import dataclass


@dataclass(slots=True)
class Sizes:
    update_bytes: float = 6.0
    whole_bytes: float = 20.0
    descriptor_bytes: float = 16.0

    @property
    def first_sight_bytes(self) -> float:
        return self.whole_bytes + self.descriptor_bytes

    def learn_descriptors(self, count: int, size_bytes: int) -> None:
        self.descriptor_bytes += (size_bytes / count - self.descriptor_bytes) / 4

    def learn_frame(self, count: int, size_bytes: int, wholes: int, whole_bytes: int) -> None:
        if wholes:
            self.whole_bytes += (whole_bytes / wholes - self.whole_bytes) * wholes / (wholes + 16)
        if others := count - wholes:
            mean = max(0.5, (size_bytes - whole_bytes) / others)
            self.update_bytes += (mean - self.update_bytes) * others / (others + 64)
