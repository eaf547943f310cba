"""The entities that an operator has asked for in full, for a while (the 1991 draft's threshold control, 4.7.5)."""

from gateway.base.clock import NEVER
from gateway.base.errors import UserError
from gateway.base.selector import NO_LISTS, Pattern, Selector

MAX_FOCUSES = 16  # requests of one site
MAX_FOCUSED = 64  # entities that one peer gets at high rank for that reason


class Focus:
    def __init__(self) -> None:
        self._until_ns: dict[Pattern | str, int] = {}  # by id or marking
        self.selector = NO_LISTS

    @property
    def deadline_ns(self) -> int:
        return min(self._until_ns.values(), default=NEVER)

    def ask(self, now_ns: int, entity: Pattern | str, until_ns: int) -> None:
        entity = entity.casefold() if isinstance(entity, str) else entity
        if entity not in self._until_ns and until_ns <= now_ns:
            raise UserError("This site has no such focus. Name the entity as it was named before, by id or by marking.")
        if entity not in self._until_ns and len(self._until_ns) >= MAX_FOCUSES:
            raise UserError(f"This site already focuses on {MAX_FOCUSES} entities. End one with --for 0s.")
        self._until_ns[entity] = until_ns
        self.expire(now_ns)

    def expire(self, now_ns: int) -> None:
        self._until_ns = {entity: until_ns for entity, until_ns in self._until_ns.items() if until_ns > now_ns}
        self.selector = Selector(
            entities=tuple(each for each in self._until_ns if not isinstance(each, str)),
            markings=tuple(each for each in self._until_ns if isinstance(each, str)),
        )
