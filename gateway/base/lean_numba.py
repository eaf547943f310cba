"""Spares numba the work that kernels do not need, which would be a third of the first start.

Left alone, it optimises each helper three times and makes machine code for it, and does all that again in every caller.
Here a helper is translated once and tidied, and only a kernel is optimised and made into machine code. This leans on
numba's private names, so `pyproject.toml` holds it to one release.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import binding as llvm
from numba.core import compiler, types
from numba.core.codegen import JITCodeLibrary, JITCPUCodegen
from numba.core.registry import CPUDispatcher
from numba.core.types.misc import unliteral
from numba.core.typing.templates import infer_global

_CALLED_FROM_PYTHON = "_ZN7cpython"  # how the symbol of a kernel's entry begins
# For closures, `with`, `raise`, literal types, whole-array arithmetic and parallel loops, none of which kernels have.
_NEEDLESS_PASSES = {
    *("WithLifting", "InlineClosureLikes", "MakeFunctionToJitFunction", "RewriteDynamicRaises"),
    *("RewriteSemanticConstants", "DeadBranchPrune", "InlineInlinables", "InlineOverloads"),
    *("FindLiterallyCalls", "LiteralUnroll", "LiteralPropagationSubPipelinePass"),
    *("NopythonRewrites", "DumpParforDiagnostics"),
}
_HELPERS: list[Any] = []  # numba's types hold them only weakly


class Pipeline(compiler.CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        manager.passes = [each for each in manager.passes if each[0].__name__ not in _NEEDLESS_PASSES]
        manager.finalize()
        return [manager]


class _Helper(CPUDispatcher):  # type: ignore[misc]
    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        """One translation serves every constant that it is called with."""
        return super().get_call_template(tuple(map(unliteral, arguments)), keywords)


def let_kernels_call(function: Callable[..., Any], options: dict[str, Any]) -> None:
    options = options | {"nopython": True, "forceinline": True, "no_cpython_wrapper": True}
    _HELPERS.append(_Helper(function, {}, options, Pipeline))
    infer_global(function, types.Dispatcher(_HELPERS[-1]))


class _Library(JITCodeLibrary):  # type: ignore[misc]
    """The code of one function. A helper's is kept apart from that of the helpers which it calls."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        manager = llvm.create_new_module_pass_manager()
        manager.add_sroa_pass()
        manager.add_simplify_cfg_pass()
        manager.run(module, self._codegen._pass_builder())

    def finalize(self) -> None:
        if not self._is_helper:
            # Callers go first, since the linker takes in only what is wanted so far.
            self._linking_libraries = list(self._after_its_callees({}))[-2::-1]
            super().finalize()
        self._finalized = True

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:  # a helper, which nothing outside can call
                function.linkage = llvm.Linkage.internal
        manager, builder = self._codegen._module_pass_manager()
        manager.run(self._final_module, builder)

    @property
    def _is_helper(self) -> bool:
        """numba's own runtime is no helper, and is made into machine code as a kernel is."""
        names = [each.name for each in self._final_module.functions if not each.is_declaration]
        return any(each.startswith("_ZN") for each in names) and not any(
            each.startswith(_CALLED_FROM_PYTHON) for each in names
        )

    def _after_its_callees(self, found: dict[Any, None]) -> dict[Any, None]:
        if self not in found:
            for library in self._linking_libraries:
                library._after_its_callees(found)
            found[self] = None
        return found


def _set_environment(codegen: Any, name: str, environment: Any, set_env: Any = JITCPUCodegen.set_env) -> None:
    if codegen._engine.get_global_value_address(name):  # a helper has no machine code to be told of it
        set_env(codegen, name, environment)


def install() -> None:
    JITCPUCodegen._library_class, JITCPUCodegen.set_env = _Library, _set_environment
    llvm.ffi.lib._lock._cblist.clear()  # callbacks that announce each call to LLVM, for which nobody listens
