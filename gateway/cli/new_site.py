"""What `init` does. Everything is checked before the first file is written, and a failure leaves nothing behind."""

import os
import re
import shlex
import socket
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from gateway.base.errors import UserError
from gateway.cli import this_host
from gateway.cli.errors import read_flag, refuse_overwrite, say
from gateway.config import addresses, model, template, values
from gateway.config.addresses import HostPort
from gateway.config.clashes import refuse_clashes
from gateway.config.dialect_keys import read_origin
from gateway.config.errors import Conflict
from gateway.config.exercise import ExerciseFile
from gateway.config.load import explain
from gateway.config.toml_file import parse
from gateway.host import keys
from gateway.host.interfaces import listed, own_addresses, read_interfaces

SAME_HOST_LAN: dict[str, template.Setting] = {"listen": "127.0.0.1:3000", "send_to": "127.0.0.1:3001"}


@dataclass(frozen=True, slots=True)
class LanFlags:
    interface: str | None
    port: str | None
    multicast: str | None
    listen: str | None
    send_to: list[str]
    simnet: str | None = None
    record: str | None = None
    is_absent: bool = False


@dataclass(frozen=True, slots=True)
class WanFlags:
    listen: str | None
    address: str | None
    rate: str | None
    is_behind_nat: bool = False
    exercise: str | None = None
    hub: str | None = None


def create(site: str | None, flags: LanFlags, wan: WanFlags, metrics: str) -> None:
    path = _config_path(site)
    name, key_path = read_flag("The site's name", values.name, path.stem), path.with_suffix(".pem")
    tunnel = _tunnel(wan.listen, wan.address)
    served = _own_address("--metrics", addresses.listen_address(addresses.METRICS_PORT), metrics)
    rate_bps = None if wan.rate is None else read_flag("--rate", model.read_rate, wan.rate)
    hub = None if wan.hub is None else read_flag("--hub", values.name, wan.hub)
    shared = _exercise_path(wan, path, name)
    reach, is_guess = _address_for_peers(wan, tunnel)
    lan, remark = _lan(flags, path, None if is_guess else reach, tunnel)
    exercise = os.path.relpath(shared, path.parent) if shared else ""
    text = template.starting_config(name, key_path.name, tunnel, lan, served, exercise, rate_bps)
    try:
        refuse_clashes(model.Config.model_validate(parse(path, text)))
    except Conflict as conflict:
        raise UserError(f"These flags clash: {conflict}") from None
    except ValidationError as error:
        raise UserError(f"These flags clash: {explain(error)[1]}") from None
    had_key, run = os.path.lexists(key_path), f"longhaul run {shlex.quote(str(path))}"
    with ExitStack() as on_error:
        fingerprint = _write(path, text, key_path, had_key, on_error)
        if shared and rate_bps:
            block = template.site_entry(name, fingerprint, reach, is_guess, rate_bps, hub)
            _join(shared, block, hub)
            before, after = f"Added this entry to {shared}:", f"Once it lists every site, give each a copy. Then: {run}"
        else:
            block = template.peer_block(name, fingerprint, reach, is_guess, rate_bps)
            before = "Paste this block at the end of the other site's config:"
            after = f"Paste that site's block at the end of {path}. Then: {run}"
        on_error.pop_all()
    say(f"Wrote {path}, for the key in {key_path}." if had_key else f"Wrote {path} and its secret key, {key_path}.")
    say(remark)
    say(before)
    print(block, flush=True)
    say("")
    say(after)


def _exercise_path(wan: WanFlags, config: Path, name: str) -> Path | None:
    if wan.exercise is None:
        if wan.hub is not None:
            raise UserError("--hub is written into an exercise file. Add --exercise FILE.")
        return None
    if wan.rate is None:
        raise UserError("An exercise file gives each site's own line. Add this one's, such as --rate 56kbit.")
    path = Path(wan.exercise)
    refuse_overwrite(config, path)
    if os.path.lexists(path) and any(
        isinstance(each, dict) and each.get("name") == name for each in _entries(ExerciseFile.read(path))
    ):
        raise UserError(f'{path} already has a site "{name}". Choose another name, or remove that entry.')
    return path


def _entries(file: ExerciseFile) -> list[object]:
    entries = (document := file.document()).get("site", [])
    if not isinstance(entries, list) or document.keys() - {"site"}:
        file.exercise()  # which says what is wrong
    return list(entries)


def _join(path: Path, entry: str, hub: str | None) -> None:
    """The file is saved as UTF-8, whatever it was. A spoke may begin its own, to be joined to the others' later."""
    before = ExerciseFile.read(path).text if path.exists() else template.EXERCISE
    joined = ExerciseFile(path, f"{before.rstrip()}\n{entry}\n")
    if hub is None or path.exists():
        joined.exercise()
    path.write_text(joined.text, "utf-8")


def _lan(flags: LanFlags, config: Path, *tunnel: HostPort | None) -> tuple[dict[str, template.Setting], str]:
    if flags.is_absent:
        if flags != LanFlags(None, None, None, None, [], is_absent=True):
            raise UserError("--no-lan cannot go with the flags that describe a LAN. Keep one or the other.")
        return {}, "It has no LAN, and only relays."
    lan, remark = _unicast_lan(flags) if flags.listen is not None or flags.send_to else _interface_lan(flags, *tunnel)
    if flags.simnet is not None:
        origin = read_flag("--simnet", read_origin, flags.simnet)
        lan = {"protocol": "simnet", **lan, "origin": ",".join(map(str, origin))}
        if "port" in lan and (flags.port, flags.multicast) == (None, None):
            del lan["port"]
            remark = (
                f"SIMNET is expected on {lan['interface']} in raw Ethernet frames, which needs CAP_NET_RAW. "
                "For UDP, give --port."
            )
        elif "port" in lan:
            lan["framing"] = "udp"
    if flags.record is not None:
        is_absolute = os.path.isabs(flags.record) or not flags.record
        lan = {**lan, "record": flags.record if is_absolute else os.path.relpath(flags.record, config.parent)}
    return lan, remark


def _config_path(site: str | None) -> Path:
    if site is None or site in (".", "..") or site.endswith("/"):
        host = re.sub(r"[^A-Za-z0-9-]", "", socket.gethostname().partition(".")[0]).strip("-")
        site = os.path.join(site or "", host[: values.MAX_NAME_BYTES] or "site")
    path = Path(site.removesuffix(".toml") + ".toml")
    if os.path.lexists(path):
        raise UserError(
            f"{path} already exists, and is never overwritten. Choose another name, or see this site's [[peer]] "
            f"block with `longhaul check {shlex.quote(str(path))}`."
        )
    return path


def _own_address(flag: str, parse: Callable[[object], HostPort], value: str) -> HostPort:
    endpoint = read_flag(flag, parse, value)
    if this_host.lacks_address(endpoint):
        raise UserError(f"{flag} {this_host.not_ours(endpoint)}")
    return endpoint


def _tunnel(listen: str | None, address: str | None) -> HostPort:
    if listen is None:
        is_ipv6 = address is not None and ":" in read_flag("--address", addresses.peer_address, address).host
        listen = "::" if is_ipv6 else "0.0.0.0"
    return _own_address("--listen", addresses.listen_address(addresses.WAN_PORT), listen)


def _address_for_peers(wan: WanFlags, tunnel: HostPort) -> tuple[HostPort | None, bool]:
    """A spoke dials its hub, so nothing is gained by a guess at its address."""
    if wan.address is None:
        return (None, False) if wan.is_behind_nat or wan.hub else this_host.address_for_peers(tunnel)
    if wan.is_behind_nat:
        raise UserError("--nat says that this site has no address for others to dial. Leave out --nat or --address.")
    return read_flag("--address", lambda value: addresses.peer_address(value, tunnel.port), wan.address), False


def _unicast_lan(flags: LanFlags) -> tuple[dict[str, template.Setting], str]:
    if flags.listen is None or not flags.send_to:
        raise UserError("A unicast LAN needs both --lan-listen and --send-to. Give both, or --interface alone.")
    if (flags.interface, flags.port, flags.multicast) != (None, None, None):
        raise UserError("--lan-listen and --send-to cannot go with --interface, --port or --multicast. Keep one kind.")
    listen = _own_address("--lan-listen", addresses.lan_address, flags.listen)
    send_to = [str(each) for each in read_flag("--send-to", addresses.lan_destinations, flags.send_to)]
    lan: dict[str, template.Setting] = {"listen": str(listen), "send_to": send_to if len(send_to) > 1 else send_to[0]}
    return lan, f"Simulators send to {listen}, and listen on {', '.join(send_to)}."


def _interface_lan(flags: LanFlags, *tunnel: HostPort | None) -> tuple[dict[str, template.Setting], str]:
    port = addresses.DIS_PORT if flags.port is None else read_flag("--port", values.whole(1, 65535), flags.port)
    group = None if flags.multicast is None else read_flag("--multicast", addresses.multicast_group, flags.multicast)
    interfaces, own = read_interfaces(), own_addresses()
    if flags.interface is not None:
        name = read_flag("--interface", addresses.interface, flags.interface)
        if name not in interfaces:
            raise UserError(f"--interface: {this_host.no_such_interface(name, interfaces)}")
    elif picked := this_host.pick_lan(interfaces, {own[each.host] for each in tunnel if each and each.host in own}):
        name = picked.name
    elif flags.port is None and group is None:
        return SAME_HOST_LAN, "No network is up, so simulators on this host send to 127.0.0.1:3000 and listen on 3001."
    else:
        raise UserError(f"No network is up. Name one with --interface, from: {listed(interfaces.values())}.")
    lan: dict[str, template.Setting] = {"interface": name, "port": port}
    if group:
        lan["multicast"] = group
    where = listed([interfaces[name]])
    return lan, f"Simulators are expected on {where}, UDP port {port}. If that is wrong, change [[lan]]."


def _write(path: Path, text: str, key_path: Path, had_key: bool, on_error: ExitStack) -> str:
    with open(path, "x", encoding="utf-8") as file:
        on_error.callback(path.unlink)
        file.write(text)
    if had_key:
        return keys.load(key_path).fingerprint
    fingerprint = keys.generate(key_path)
    on_error.callback(key_path.unlink)
    return fingerprint
