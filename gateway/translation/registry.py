"""The LAN protocols. A new one is a folder whose `__init__.py` makes a `Dialect`, and one line here."""

from gateway.translation import dis, simnet

DIALECTS = {
    dis.DIALECT.name: dis.DIALECT,
    simnet.DIALECT.name: simnet.DIALECT,
}
