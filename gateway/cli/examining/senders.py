"""What a census of DIS senders means for a config."""

from collections.abc import Iterator, Mapping, Sequence

from gateway.cli.examining.census import Census, Stream
from gateway.cli.examining.findings import Finding, Grade
from gateway.config.addresses import EVERYONE
from gateway.config.model import Lan
from gateway.host.interfaces import Interface

MAX_LISTED = 40


def judge(
    census: Census, lans: Sequence[Lan], interfaces: Mapping[str, Interface], seconds: float
) -> Iterator[Finding]:
    own = {each.address for each in interfaces.values()}
    exercises: dict[str, set[int]] = {lan.name: set() for lan in lans}
    has_others: set[str] = set()
    for place, (stream, count) in enumerate(census.datagrams.most_common()):
        hearer = next((lan for lan in lans if _hears(lan, stream, interfaces)), None)
        if hearer is not None:
            exercises[hearer.name].add(stream.exercise)
            if stream.sender not in own:
                has_others.add(hearer.name)
        if place < MAX_LISTED:
            yield _of_stream(stream, count / seconds, hearer, lans, stream.sender in own)
    if len(census.datagrams) > MAX_LISTED:
        yield Finding(Grade.NOTE, f"Only the busiest {MAX_LISTED} senders are listed.")
    for lan in lans:
        if len(exercises[lan.name]) > 1:
            listed = " and ".join(map(str, sorted(exercises[lan.name])))
            yield Finding(Grade.WARNING, f'LAN "{lan.name}" has exercises {listed}. A simulator sees only its own.')
        elif lan.name in census.unheard_lans and not census.sees_everything:
            yield Finding(
                Grade.NOTE, f'LAN "{lan.name}" could not be listened to without disturbing its port\'s holder.'
            )
        elif not exercises[lan.name] and lan.dialect.is_dis:
            text = f'LAN "{lan.name}" carried no DIS in {seconds:g} s. Is a simulator running?'
            yield Finding(Grade.WARNING, text)
        if exercises[lan.name] and lan.interface and lan.name not in has_others:
            text = f'No other host sends on LAN "{lan.name}". What this host sends may be only the gateway\'s output.'
            yield Finding(Grade.NOTE, text)
    if not census.sees_everything:
        yield Finding(Grade.NOTE, "Only the config's own ports were listened to. Run this as root to see every port.")


def _of_stream(stream: Stream, per_s: float, hearer: Lan | None, lans: Sequence[Lan], is_local: bool) -> Finding:
    text = (
        f"{stream.sender}{' (this host)' * is_local} sends DIS {stream.version}, exercise {stream.exercise}, to "
        f"{stream.destination}:{stream.port}{f' on {stream.interface}' * bool(stream.interface)}, "
        f"at {per_s:,.1f} datagrams/s."
    )
    if hearer is not None:
        return Finding(Grade.OK, f'{text} That is LAN "{hearer.name}".')
    if is_local and any((stream.destination, stream.port) in lan.send_to for lan in lans):
        return Finding(Grade.OK, f"{text} That is where the gateway sends.")
    return Finding(Grade.WARNING, f"{text} No LAN in the config hears that.")


def _hears(lan: Lan, stream: Stream, interfaces: Mapping[str, Interface]) -> bool:
    ours = {EVERYONE, *(host for each in interfaces.values() for host in (each.address, each.broadcast))}
    if lan.listen is not None:
        is_anywhere = lan.listen.host == "0.0.0.0" and stream.destination in {*ours, "0.0.0.0"}
        return stream.port == lan.listen.port and (is_anywhere or stream.destination == lan.listen.host)
    is_addressed = stream.destination == lan.multicast if lan.multicast else stream.destination in ours
    return (stream.interface, stream.port) == (lan.interface, lan.port) and is_addressed
