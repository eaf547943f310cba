"""`longhaul compile`."""

from gateway.base.errors import UserError
from gateway.base.journal import Journal, printable
from gateway.cli.errors import say


def compile() -> None:
    """Compile the kernels for this machine, so that the first `run` starts quickly.

    They are kept in $LONGHAUL_CACHE, or else in ~/.cache/longhaul. Run it as the user that will run the gateway.
    """
    from gateway.base import kernel

    wanted = kernel.lasting_roots()[0]
    if kernel.cache_root() != wanted:
        raise UserError(
            f"{wanted} cannot be written, so nothing would be kept. Set LONGHAUL_CACHE to a folder that can."
        )

    from gateway.host.compiling import compile_kernels

    compile_kernels(Journal(lambda note: say(note.text)))
    print(printable(f"The kernels are ready in {wanted}"))
