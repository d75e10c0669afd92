"""A process that compiles the kernels named on its input, and answers each with a line.

The line is empty if all went well. The process ends with its input, even if its parent is killed.
"""

import os
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

from steadycast.kernels.compiler import CacheWarning
from steadycast.kernels.signatures import all_kernels, signature


def serve() -> None:
    warnings.simplefilter("error", CacheWarning)
    kernels = all_kernels()

    def compile_one(name: str) -> None:
        problem = ""
        try:
            kernels[name].compile(signature(kernels[name]))
        except Exception as error:
            problem = " ".join(str(error).split()) or repr(error)
        print(problem, flush=True)

    worker = ThreadPoolExecutor(1)
    for line in sys.stdin:
        worker.submit(compile_one, line.strip())


if __name__ == "__main__":
    try:
        serve()
    finally:
        os._exit(0)  # A normal exit would finish the queue first.
