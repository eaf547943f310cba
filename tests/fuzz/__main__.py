"""Fuzz one target with atheris, or run saved inputs again. See README.md here."""

import argparse
import ctypes
import gc
import hashlib
import importlib
import os
import random
import re
import signal
import sys
import time
import traceback
import warnings
from pathlib import Path

from gateway.base.memory import M_MMAP_THRESHOLD
from tests.fuzz import bounds, steps

TARGETS = ("dis", "simnet", "draft", "link", "runs", "speech", "management", "capture", "exercise", "requests")
# Tracing slows all that it watches, so it leaves out what no input reaches.
UNWATCHED = ["gateway.config", "gateway.lab", "gateway.base.kernel"]
_COMPILES = re.compile(r"^from (gateway\.base\.kernel|numba)\b", re.MULTILINE)
# Each input gets new sites, whose tables it hardly touches. Clearing them would take most of its time.
LEAST_TABLE_BYTES = 200_000
FLAGS = [
    "-timeout=600",
    "-handle_int=0",
    "-handle_term=0",
    "-rss_limit_mb=3000",
    "-max_len=100000",
    "-len_control=0",
    "-entropic_scale_per_exec_time=1",
]


class Campaign:
    """Goes on after a fault, and keeps the shortest input for each place that raised one."""

    def __init__(self, target, findings, cpu_seconds):
        self._target, self._findings, self._sizes = target, findings, {}
        self._start_cpu_s, self._cpu_seconds = time.process_time(), cpu_seconds
        self._executions = 0

    def execute(self, data):
        self._executions += 1
        try:
            self._target.check(*steps.unpack(data))
        except Exception as error:
            self._keep(data, error)
        if hasattr(self._target, "PAIRS"):
            gc.collect()  # a site is few objects and many megabytes, so the collector would come too late
        if time.process_time() - self._start_cpu_s >= self._cpu_seconds:
            self.finish()

    def finish(self):
        spent_s = time.process_time() - self._start_cpu_s
        print(f"{self._executions:,} executions in {spent_s:.0f} s of CPU. Findings: {len(self._sizes)}.", flush=True)
        os._exit(bool(self._sizes))  # libFuzzer never returns, and takes any other exit for a crash

    def _keep(self, data, error):
        place = traceback.extract_tb(error.__traceback__)[-1]
        name = f"{type(error).__name__}-{Path(place.filename).stem}-{place.lineno}"
        if name not in self._sizes:
            traceback.print_exception(error)
            print(f"Finding: {self._findings / name}", flush=True)
        if len(data) < self._sizes.get(name, sys.maxsize):
            self._sizes[name] = len(data)
            (self._findings / name).write_bytes(data)


def fuzz(options):
    import atheris

    # numba cannot compile traced code, so modules with kernels are traced only when they are interpreted.
    unwatched = UNWATCHED + ([] if options.interpreted else _modules_with_kernels())
    with atheris.instrument_imports(include=["gateway"], exclude=unwatched):
        target = _load(options.target)
    corpus, findings = (options.folder / options.target / name for name in ("corpus", "findings"))
    for folder in corpus, findings:
        folder.mkdir(parents=True, exist_ok=True)
    for seed in target.seeds():
        (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)

    def havoc(data):
        return atheris.Mutate(data, len(data) + 64) if data else b"\0"

    def mutate(data, most_bytes, seed):
        return steps.mutated(data, random.Random(seed), target, havoc)[:most_bytes]

    gc.freeze()
    campaign = Campaign(target, findings, options.cpu_seconds)
    for stop in signal.SIGINT, signal.SIGTERM:
        signal.signal(stop, lambda *_: campaign.finish())
    flags = [*FLAGS, f"-artifact_prefix={findings}/", str(corpus)]
    atheris.Setup([sys.argv[0], *flags], campaign.execute, custom_mutator=mutate)
    atheris.Fuzz()


def _modules_with_kernels():
    root = Path(__file__).parents[2]
    paths = [path for path in root.glob("gateway/**/*.py") if _COMPILES.search(path.read_text())]
    return [".".join(path.relative_to(root).with_suffix("").parts) for path in paths]


def _load(name):
    from gateway.site.site import prepare

    target = importlib.import_module(f"tests.fuzz.targets.{name}")
    if hasattr(target, "PAIRS"):  # the others need only one kernel
        prepare()
        ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, LEAST_TABLE_BYTES)
    return target


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("inputs", nargs="*", type=Path, help="saved inputs to run, in place of fuzzing")
    parser.add_argument("--cpu-seconds", type=float, default=600, help="when to stop (default: 600)")
    parser.add_argument("--interpreted", action="store_true", help="run kernels as Python, and trace them too")
    parser.add_argument("--folder", type=Path, default=Path("build/fuzz"), help="for corpora, findings and kernels")
    options = parser.parse_intermixed_args()
    os.environ["NUMPY_MADVISE_HUGEPAGE"] = "0"
    if options.interpreted:
        os.environ["NUMBA_DISABLE_JIT"] = "1"
    else:
        bounds.enforce(options.folder.resolve() / "kernels")
    warnings.simplefilter("error", RuntimeWarning)  # an overflow or a NaN in numpy
    if not options.inputs:
        fuzz(options)
    target = _load(options.target)
    for path in options.inputs:
        target.check(*steps.unpack(path.read_bytes()))
        print(f"{path}: no fault")


if __name__ == "__main__":
    main()
