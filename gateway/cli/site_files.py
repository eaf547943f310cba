"""A site's config together with the key that it names, as `check` and `run` need them."""

from gateway.base.errors import UserError
from gateway.config.load import ConfigFile
from gateway.config.model import Config
from gateway.host import keys
from gateway.translation.simnet.type_table import TypeTable


def open_site(file: ConfigFile) -> tuple[Config, keys.Identity]:
    config = file.config()
    try:
        identity = keys.load(config.site.key)
    except UserError as error:
        raise file.error(("site", "key"), str(error)) from None
    if (shared := file.exercise_file(file.document())) and identity.fingerprint not in shared.exercise().member(
        config.site.name
    ).fingerprints:
        message = (
            f"this is not the fingerprint of {config.site.key}, so no peer would let this site in. "
            f"Write {identity.fingerprint}"
        )
        raise shared.error_at(config.site.name, "fingerprint", f"{message}, or give `key` the file that it belongs to.")
    for index, peer in enumerate(config.peers):
        if identity.fingerprint in peer.fingerprints:
            raise file.error(
                ("peer", index, "fingerprint"),
                "the fingerprint is this site's own. Paste the [[peer]] block that the other site printed. "
                "If both sites have a copy of one key, give one a new key with `longhaul keygen`.",
            )
    for index, lan in enumerate(config.lans):
        if lan.types is not None:
            try:
                TypeTable(lan.types)
            except UserError as error:
                raise file.error(("lan", index, "types"), str(error)) from None
    return config, identity
