"""Names that must differ from block to block, and names that must be some block's."""

from collections.abc import Iterable, Sequence

from gateway.config.errors import Conflict, shown

OWN_NAME = "Give each its own name."


def refuse_repeats(table: str, key: str, blocks: Iterable[Iterable[str]], remedy: str = OWN_NAME) -> None:
    """Each block is the values that it gives for `key`."""
    seen: set[str] = set()
    for index, values in enumerate(blocks):
        for value in values:
            if value in seen:
                raise Conflict(f"{key} = {shown(value)} is in an earlier [[{table}]] too. {remedy}", table, index, key)
            seen.add(value)


def refuse_unknown(table: str, names: Iterable[str], known: Sequence[str], *where: str | int) -> None:
    for name in names:
        if name not in known:
            remedy = f"Write one of: {', '.join(known)}." if known else f"Add a [[{table}]] with that name."
            raise Conflict(f"{table} = {shown(name)} is not the name of any [[{table}]]. {remedy}", *where, table)
