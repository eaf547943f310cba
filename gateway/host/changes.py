"""What a reload changed, in a few words for each thing."""

from collections.abc import Iterator, Sequence

from gateway.config.model import Config, Lan, Peer
from gateway.config.table import Table


def changes(old: Config, new: Config) -> Iterator[str]:
    for name, field in Config.model_fields.items():
        before, after, table = getattr(old, name), getattr(new, name), field.alias or name
        if name in ("lans", "peers"):
            yield from _of_ports("LAN" if name == "lans" else "peer", before, after)
        elif before != after:
            is_single = isinstance(before, Table) and isinstance(after, Table)
            yield f"[{table}] changed: {_keys(before, after)}" if is_single else f"the {table} settings changed"


def _of_ports(kind: str, old: Sequence[Lan | Peer], new: Sequence[Lan | Peer]) -> Iterator[str]:
    before = {port.name: port for port in old}
    for port in new:
        if (former := before.pop(port.name, None)) is None:
            yield f'{kind} "{port.name}" was added'
        elif keys := _keys(former, port):
            yield f'{kind} "{port.name}" changed: {keys}'
    yield from (f'{kind} "{name}" was removed' for name in before)


def _keys(old: Table, new: Table) -> str:
    fields = type(new).model_fields.items()
    return ", ".join(field.alias or name for name, field in fields if getattr(old, name) != getattr(new, name))
