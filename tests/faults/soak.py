"""Kills searches with SIGKILL at random moments, and looks at what is left each time.

    TUNE_BUILD=build/release python3 tests/faults/soak.py --kills 200

The database must be whole, hold every trial that was reported or stored before, and blame no sound
schedule, and no process may be left. Each database is killed several times, and then finished.
"""

from __future__ import annotations

import argparse
import os
import pty
import random
import re
import select
import shutil
import signal
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from rig import BUILD, PROBLEM, SOUND, Rig, true_time_us

KILLS_PER_DATABASE = 5


@dataclass(frozen=True)
class Kind:
    name: str
    arguments: list[str]
    trials: int
    longest_s: float  # About how long all of it takes.
    gpus: str = ""
    ranks: int = 0


PRODUCT = ["--workload", "matmul_bf16", "--shape", "64x64x64", "--target", "t4"]
KINDS = [
    Kind("estimated", PRODUCT, 600, 1.5),
    Kind("two GPUs", [*PROBLEM, "--devices", "all"], 30, 1.5, "=="),
    Kind("one GPU", PROBLEM, 30, 1.5, "="),
    Kind("three ranks", PROBLEM, 30, 2.5, "==", 3),
]


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise AssertionError(complaint)


def read_for(terminal: int, seconds: float) -> str:
    text, deadline = "", time.monotonic() + seconds
    while select.select([terminal], [], [], max(0, deadline - time.monotonic()))[0]:
        text += os.read(terminal, 65536).decode(errors="replace")
    return text


def kill_once(rig: Rig, kind: Kind, chance: random.Random) -> tuple[str, str]:
    """What it had printed, on a terminal, where it reports most often; and the phase it was in."""
    terminal, its_end = pty.openpty()
    search = rig.start(
        [*kind.arguments, "--trials", str(kind.trials)], kind.ranks, its_end
    )
    if (
        chance.random() < 0.8
    ):  # Or a busy machine would see most kills before the first trial.
        select.select([terminal], [], [], 60)
    printed = read_for(terminal, kind.longest_s * chance.random() ** 2)
    ended = search.poll() is not None
    # Of a job, mpirun or any rank may go first. A worker would only be replaced.
    victims = [search.pid] + [
        pid for pid in rig.processes() if kind.ranks and is_rank(pid)
    ]
    try:
        if not ended:
            os.kill(chance.choice(victims), signal.SIGKILL)
    except ProcessLookupError:
        ended = True
    search.communicate()
    rig.await_no_processes()
    printed += read_for(terminal, 0)
    os.close(terminal)
    os.close(its_end)
    phases = re.findall(r"estimating|measuring|checking|comparing", printed)
    return printed, "" if ended else phases[-1] if phases else "starting"


def is_rank(pid: int) -> bool:
    return Path(f"/proc/{pid}/exe").resolve().name in ("tune", "tune-mpi")


def examine(rig: Rig, kind: Kind, printed: str, earlier: set[str]) -> set[str]:
    records = rig.records()
    # Before it measures, a search estimates some candidates that are no trials.
    phase = "measuring" if kind.gpus else "estimating"
    counts = re.findall(phase + r" (?:\[.*?\] )?(\d+)/", printed)
    reported = max(map(int, counts), default=0)
    require(
        len(records) >= reported,
        f"{reported} trials were reported, {len(records)} stored",
    )
    schedules = {record["schedule"] for record in records}
    require(earlier <= schedules, "a stored trial is gone")
    for record in records:
        reason = record["reason"] or ""
        injected = (
            record["failure"] in (None, "rejected", "wrong_result")
            or "ILLEGAL" in reason
        )
        require(injected, f"a schedule was blamed for the kill: {reason}")
    return schedules


def finish(rig: Rig, kind: Kind, stored: int) -> None:
    result = rig.run([*kind.arguments, "--trials", str(kind.trials)], ranks=kind.ranks)
    require(
        result["earlier_trials"] == stored,
        f"{result['earlier_trials']} of {stored} found",
    )
    require(
        result["trials"] == len(rig.records()) == kind.trials,
        "trials are missing or doubled",
    )
    if kind.gpus:
        # A kernel that was in hand at a kill may never have been proposed again.
        sound = {
            round(true_time_us(k), 1)
            for k, trouble in rig.kernels().items()
            if trouble in SOUND
        }
        require(
            round(result["best"]["time_us"], 1) in sound,
            "the winner is not a sound kernel",
        )


def soak(kind: Kind, kills: int, chance: random.Random, finishes: bool) -> list[str]:
    """The phases that the kills fell in; fewer if the search ended first."""
    with tempfile.TemporaryDirectory() as folder:
        rig = Rig(Path(folder).resolve())
        rig.environment["TERM"] = "xterm"
        rig.script(gpus=kind.gpus, kernels="....f.........w.....")
        if not kind.gpus:
            rig.remove_gpus()
        phases: list[str] = []
        stored: set[str] = set()
        while len(phases) < kills:
            printed, phase = kill_once(rig, kind, chance)
            stored = examine(rig, kind, printed, stored)
            if not phase:
                break
            phases.append(phase)
        if finishes:
            finish(rig, kind, len(stored))
        return phases


def main() -> None:
    parser = argparse.ArgumentParser(description="Kills searches at random moments.")
    parser.add_argument(
        "--kills", type=int, help="default: one of each kind, and no finishing"
    )
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    has_mpi = (BUILD / "tune-mpi").exists() and shutil.which("mpirun")
    kinds = [kind for kind in KINDS if has_mpi or not kind.ranks]
    chance = random.Random(options.seed)
    tally: Counter[str] = Counter()
    left, turn = options.kills or len(kinds), 0
    while left > 0:
        kind = kinds[turn % len(kinds)]
        kills = min(left, KILLS_PER_DATABASE if options.kills else 1)
        phases = soak(kind, kills, chance, finishes=bool(options.kills))
        tally.update(f"{kind.name}, {phase}" for phase in phases)
        left, turn = left - len(phases), turn + 1
    for moment, count in sorted(tally.items()):
        print(f"{count:5}  {moment}")
    print(
        f"{sum(tally.values()):5}  kills, and nothing was damaged, lost, blamed or left running"
    )


if __name__ == "__main__":
    main()
