#!/usr/bin/env python3
"""Races the winners of the learned search against those of --strategy random, over five seeds."""

import statistics
import tempfile
from pathlib import Path

from racing import Product, Rival, Run, parser_for, race, tune

STRATEGIES = {"learned": [], "random": ["--strategy", "random"]}
SEEDS = range(1, 6)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--trials", default="100")
    parser.add_argument("--kind", choices=["matmul", "linear"], default="matmul")
    parser.add_argument("--cold", action="store_true", help="rotate the tensors")
    parser.add_argument("--shape", default="512x512x512")
    parser.add_argument(
        "--keep", type=Path, help="a folder for the trials, to go on from them"
    )
    args = parser.parse_args()
    m, n, k = map(int, args.shape.split("x"))
    product = Product(args.kind, m, n, k)
    rivals: dict[str, Run] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for seed in SEEDS:
            for strategy, options in STRATEGIES.items():
                name = f"{strategy} {seed}"
                search = ["--trials", args.trials, "--seed", str(seed), *options]
                tuned = tune(
                    args, product, (args.keep or Path(scratch)) / name, *search
                )
                rivals[name] = Rival(tuned.kernel, product, "bf16", cold=args.cold)
    times = race(rivals)
    print(
        f"{product}, {args.threads} threads, {args.trials} trials; microseconds by seed"
    )
    for strategy in STRATEGIES:
        found = [times[f"{strategy} {seed}"] * 1e6 for seed in SEEDS]
        each = "".join(f"{time:9.1f}" for time in found)
        print(f"  {strategy:8}{each}   median {statistics.median(found):.1f}")


if __name__ == "__main__":
    main()
