"""What `init` does. Everything is checked before the first file is written, and a failure leaves nothing behind."""

import os
import re
import shlex
import socket
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from gateway.base.errors import UserError
from gateway.cli import this_host
from gateway.cli.errors import read_flag, say
from gateway.config import addresses, model, template, values
from gateway.config.addresses import HostPort
from gateway.config.clashes import refuse_clashes
from gateway.config.errors import Conflict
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


def create(
    site: str | None, flags: LanFlags, listen: str | None, address: str | None, rate: str | None, metrics: str
) -> None:
    path = _config_path(site)
    name, key_path = read_flag("The site's name", values.name, path.stem), path.with_suffix(".pem")
    tunnel = _tunnel(listen, address)
    served = _own_address("--metrics", addresses.listen_address(addresses.METRICS_PORT), metrics)
    rate_bps = None if rate is None else read_flag("--rate", model.read_rate, rate)
    reach, is_guess = _address_for_peers(address, tunnel)
    lan, remark = (
        _unicast_lan(flags)
        if flags.listen is not None or flags.send_to
        else _interface_lan(flags, None if is_guess else reach, tunnel)
    )
    text = template.starting_config(name, key_path.name, tunnel, lan, served)
    try:
        refuse_clashes(model.Config.model_validate(parse(path, text)))
    except Conflict as conflict:
        raise UserError(f"These flags clash: {conflict}") from None
    had_key = os.path.lexists(key_path)
    fingerprint = _write(path, text, key_path, had_key)
    say(f"Wrote {path}, for the key in {key_path}." if had_key else f"Wrote {path} and its secret key, {key_path}.")
    say(remark)
    say("Paste this block at the end of the other site's config:")
    print(template.peer_block(name, fingerprint, reach, is_guess, rate_bps), flush=True)
    say("")
    say(f"Paste that site's block at the end of {path}. Then: longhaul run {shlex.quote(str(path))}")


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


def _address_for_peers(address: str | None, tunnel: HostPort) -> tuple[HostPort | None, bool]:
    if address is None:
        return this_host.address_for_peers(tunnel)
    return read_flag("--address", lambda value: addresses.peer_address(value, tunnel.port), address), False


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


def _write(path: Path, text: str, key_path: Path, had_key: bool) -> str:
    file = open(path, "x", encoding="utf-8")  # noqa: SIM115 (a file that was there already must not be removed)
    try:
        with file:
            file.write(text)
        return keys.load(key_path).fingerprint if had_key else keys.generate(key_path)
    except BaseException:
        path.unlink()
        raise
