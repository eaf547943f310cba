"""The demo's first child, which compiles once for the demo and both gateways. The compiler cannot be interrupted."""

from functools import partial

from gateway.base.journal import Journal
from gateway.base.kernel import explaining_compilation
from gateway.host.compiling import compile_kernels
from gateway.lab.demo import gauges  # noqa: F401 (importing it registers the comparer's kernels)

if __name__ == "__main__":
    with explaining_compilation(partial(print, flush=True)):
        compile_kernels(Journal(lambda note: None))
