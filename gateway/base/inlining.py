"""Spares numba the work of making machine code for helpers, which only ever run inlined in a kernel.

numba optimises and compiles each function by itself, and then again inside every caller. That was a third of the first
start. This leans on numba's private names, so `pyproject.toml` holds it to the releases that are known to have them.
"""

from typing import Any

from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary, JITCPUCodegen

_NUMBA_FUNCTION, _CALLED_FROM_PYTHON = "_ZN", "_ZN7cpython"  # how their symbols begin


def _exported(module: Any) -> list[Any]:
    return [each for each in module.functions if not each.is_declaration and each.linkage == Linkage.external]


class _Library(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        names = [each.name for each in _exported(self._final_module)]
        is_kernel = any(name.startswith(_CALLED_FROM_PYTHON) for name in names)
        if is_kernel or not any(name.startswith(_NUMBA_FUNCTION) for name in names):
            super()._optimize_final_module()
            return
        self._shared_module = self._final_module.clone()  # which callers link in
        for function in _exported(self._shared_module):
            function.linkage = Linkage.linkonce_odr
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = Linkage.available_externally  # for which LLVM emits nothing


def compile_helpers_only_in_kernels() -> None:
    JITCPUCodegen._library_class = _Library
