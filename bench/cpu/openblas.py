#!/usr/bin/env python3
"""Races tuned bf16 kernels against OpenBLAS on inputs that are widened already.

OpenBLAS gets the fastest of its core types, and for one row the faster of sgemm and sgemv. Both
sides use the same threads, and rotate through enough copies of their tensors to stay cold.
"""

import ctypes
import ctypes.util
import multiprocessing
import os
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

from racing import Product, Rival, parser_for, race, require_agreement, tune

PRODUCTS = [
    Product("matmul", 1024, 1024, 1024),
    Product("linear", 1, 4096, 4096),
    Product("linear", 8, 4096, 4096),
]
CORE_TYPES = ["", "Haswell", "Zen", "SkylakeX", "Cooperlake"]
ROW_MAJOR, PLAIN, TRANSPOSED = 101, 111, 112
ONE, ZERO = ctypes.c_float(1), ctypes.c_float(0)


def load(core_type: str, threads: int) -> ctypes.CDLL:
    """OpenBLAS reads its settings as it is loaded, which is once in a process."""
    os.environ["OPENBLAS_NUM_THREADS"] = str(threads)
    if core_type:
        os.environ["OPENBLAS_CORETYPE"] = core_type
    library = ctypes.CDLL(ctypes.util.find_library("openblas") or "libopenblas.so.0")
    library.openblas_get_config.restype = ctypes.c_char_p
    return library


def routines(blas: ctypes.CDLL, p: Product) -> dict[str, Callable[..., object]]:
    order, pitch = (PLAIN, p.n) if p.kind == "matmul" else (TRANSPOSED, p.k)
    found: dict[str, Callable[..., object]] = {
        "sgemm": lambda a, b, c: blas.cblas_sgemm(
            ROW_MAJOR, PLAIN, order, p.m, p.n, p.k, ONE, a, p.k, b, pitch, ZERO, c, p.n
        )
    }
    if p.m == 1 and p.kind == "linear":
        found["sgemv"] = lambda a, b, c: blas.cblas_sgemv(
            ROW_MAJOR, PLAIN, p.n, p.k, ONE, b, p.k, a, 1, ZERO, c, 1
        )
    return found


def audition(core_type: str, threads: int, product: Product) -> float:
    found = routines(load(core_type, threads), product)
    return min(
        race({n: Rival(r, product, "f32", True) for n, r in found.items()}, 3).values()
    )


def final(core_type: str, threads: int, product: Product, library: Path) -> None:
    blas = load(core_type, threads)
    rivals = {
        n: Rival(r, product, "f32", True) for n, r in routines(blas, product).items()
    }
    ours = Rival(ctypes.CDLL(str(library)).kernel, product, "bf16", True)
    for rival in rivals.values():
        require_agreement(product, ours.result(), rival.result())
    times = race({"tune": ours, **rivals})
    print(f"  {blas.openblas_get_config().decode()}")
    for name, seconds in times.items():
        print(
            f"  {name:6} {seconds * 1e3:8.3f} ms {product.gflops(seconds):7.1f} GFLOP/s"
        )
    print(
        f"  tune is {min(times[n] for n in rivals) / times['tune']:.2f} times as fast",
        flush=True,
    )


def new_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def best_core_type(threads: int, product: Product) -> str:
    times = {}
    for core_type in CORE_TYPES:
        try:
            with new_process() as process:
                times[core_type] = process.submit(
                    audition, core_type, threads, product
                ).result()
        except BrokenProcessPool:  # The processor lacks that type's instructions.
            continue
    print(
        "  "
        + ", ".join(
            f"{name or 'default'} {t * 1e3:.2f} ms" for name, t in times.items()
        ),
        flush=True,
    )
    return min(times, key=lambda name: times[name])


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--trials", default="300")
    parser.add_argument("--only", type=int, nargs="+", default=range(len(PRODUCTS)))
    parser.add_argument(
        "--verbose", action="store_true", help="print the winning schedules"
    )
    parser.add_argument(
        "--keep", type=Path, help="a folder for the trials, to go on from them"
    )
    args = parser.parse_args()
    for product in (PRODUCTS[i] for i in args.only):
        with tempfile.TemporaryDirectory() as scratch:
            folder = (args.keep or Path(scratch)) / f"{product} {args.threads}"
            tuned = tune(args, product, folder, "--trials", args.trials)
            if args.verbose:
                print(tuned.summary["best"]["schedule"])
            trials = tuned.summary["trials"]
            print(
                f"{product}, {args.threads} threads: {trials} trials in {tuned.seconds:.0f} s"
            )
            core_type = best_core_type(args.threads, product)
            with new_process() as process:
                process.submit(
                    final, core_type, args.threads, product, folder / "kernel.so"
                ).result()


if __name__ == "__main__":
    main()
