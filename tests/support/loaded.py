"""Importing this loads all that `longhaul run` does before it is ready, and compiles whatever is not in the cache."""

import gc

import gateway.cli.main
import gateway.cli.site_files
import gateway.host.daemon  # noqa: F401
from gateway.base.journal import Journal
from gateway.host.compiling import compile_kernels

compile_kernels(Journal(lambda note: None))
gc.freeze()  # or a fork's first collection would copy every page
