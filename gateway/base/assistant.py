"""A second process that compiles the kernels which its arguments name, for `compile_all`. It ends with its parent."""

import gc
import os
import pkgutil
import sys

from gateway.base.collector import SELDOM
from gateway.base.kernel import compile_unclaimed

if __name__ == "__main__":
    gc.set_threshold(SELDOM)
    parent = os.getppid()
    functions = map(pkgutil.resolve_name, sys.argv[1:])
    for _ in compile_unclaimed([getattr(each, "dispatcher", each) for each in functions]):
        if os.getppid() != parent:
            break
