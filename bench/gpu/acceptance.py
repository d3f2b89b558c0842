"""The default mode of gpu-check: is tune right on this GPU, and how fast is the main job?"""

from __future__ import annotations

import importlib.util
import sys
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from session import Json, Outcome, Session, describe_comparison, rehearsal_shape, say

Item = TypeVar("Item")

# Whole tiles, ragged edges, rows that are not multiples of 16 bytes, one row, and a long sum.
SAMPLED_PROBLEMS = [
    ("matmul_bf16", "512x512x512"),
    ("linear_bf16", "1000x1160x520"),
    ("matmul_bf16", "127x129x65"),
    ("linear_bf16", "1x1000x512"),
    ("linear_bf16", "64x1024x14336"),
    ("matmul_bf16", "4096x4096x1024"),
]
MAIN_JOB = "matmul_bf16"
PROCESSES = 4
CANNOT_RUN_HERE = 3  # The exit status of tune-case.

# Shares of the time that is left when each step begins.
CORPUS_SHARE = 0.2
SAMPLES_SHARE = 0.3
MAIN_JOB_SHARE = 0.7


def run_all(
    session: Session,
    share: float,
    items: Sequence[Item],
    run: Callable[[Session, Item], tuple[str, Outcome]],
) -> Json:
    """What there was no time for is listed, and is no failure unless nothing ran."""
    step = replace(
        session, deadline=session.deadline - (1 - share) * session.seconds_left()
    )
    with ThreadPoolExecutor(PROCESSES) as pool:
        outcomes = dict(pool.map(lambda item: run(step, item), items))
    skipped = {
        name: o.error
        for name, o in outcomes.items()
        if o.status in (-1, CANNOT_RUN_HERE)
    }
    failed = {
        name: o.error
        for name, o in outcomes.items()
        if o.status and name not in skipped
    }
    passed = len(outcomes) - len(skipped) - len(failed)
    return {
        "ok": passed > 0 and not failed,
        "passed": passed,
        "skipped": skipped,
        "failed": failed,
    }


def check_corpus(session: Session, corpus: Path) -> Json:
    def run_case(step: Session, case: Path) -> tuple[str, Outcome]:
        return case.parent.name, step.run([step.programs / "tune-case", case])

    cases = sorted(corpus.glob("*/case.json"))
    if not cases:
        return {"ok": True, "missing": f"no PTX cases in {corpus}"}
    return run_all(session, CORPUS_SHARE, cases, run_case)


def check_samples(session: Session, count: int) -> Json:
    def check(step: Session, sample: tuple[list[str], Path]) -> tuple[str, Outcome]:
        problem, schedule = sample
        outcome = step.tune("check", *problem, "--schedule", schedule)
        if outcome.status > 0:
            outcome.error += "\n" + schedule.read_text(encoding="utf-8")
        return f"{schedule.parent.name}/{schedule.name}", outcome

    with tempfile.TemporaryDirectory() as scratch:
        samples = []
        for workload, shape in SAMPLED_PROBLEMS:
            problem, folder = (
                session.problem(workload, shape),
                Path(scratch, f"{workload}-{shape}"),
            )
            drawn = session.tune(
                "sample", *problem, "--count", str(count), "--out", folder
            )
            if drawn.status:
                return {"ok": False, "error": drawn.error}
            samples += [(problem, path) for path in folder.iterdir()]
        # Every problem gets its turn early.
        samples.sort(key=lambda sample: sample[1].name)
        return run_all(session, SAMPLES_SHARE, samples, check)


def run_main_job(session: Session, trials: int) -> Json:
    outcome = session.search(
        MAIN_JOB, "", trials, MAIN_JOB_SHARE * session.seconds_left()
    )
    if outcome.status:
        return {**outcome.output, "ok": False, "error": outcome.error}
    # What the postprocessors pass must compile, launch and be right.
    return {**outcome.output, "ok": not any(outcome.output["failed"].values())}


def compare_winner(session: Session, search: Json) -> Json:
    if not search.get("best"):
        return {"ok": False, "error": "the main job has no winner"}
    if not session.on_gpu:
        small = session.search(MAIN_JOB, rehearsal_shape(search["shape"]), 8, 60)
        if small.status:
            return {"ok": False, "error": small.error}
        search = small.output
    return session.compare(MAIN_JOB, search, ["cublaslt"])


def check_pytorch(session: Session) -> Json:
    if not session.on_gpu or not importlib.util.find_spec("torch"):
        return {"ok": True, "missing": "not run: it needs a GPU and PyTorch"}
    example = Path(__file__).parents[2] / "examples/pytorch_kernel.py"
    outcome = session.run([sys.executable, example, session.programs / "libtune.so.0"])
    if outcome.status:
        return {**outcome.output, "ok": False, "error": outcome.error}
    if outcome.output["device"] != "cuda":
        return {
            "ok": True,
            "missing": "not run on the GPU, which this PyTorch cannot use",
        }
    return {**outcome.output, "ok": True}


def describe_pytorch(step: Json) -> str:
    if not step["ok"]:
        return f"FAILED: {step.get('equal_to_pytorch') or step['error']}"
    return str(step.get("missing") or "a kernel on its tensors gave its results")


def describe_runs(step: Json) -> str:
    if "passed" not in step:
        return str(step.get("missing") or f"FAILED: {step['error']}")
    failed = f"; FAILED: {', '.join(step['failed'])}" if step["failed"] else ""
    return f"{step['passed']} passed, {len(step['skipped'])} skipped{failed}"


def describe_search(search: Json) -> str:
    if "error" in search:
        return f"FAILED: {search['error']}"
    best, failed = (
        search["best"],
        "" if search["ok"] else f"; FAILED: {search['failed']}",
    )
    new_trials = search["trials"] - search["earlier_trials"]
    return (
        f"{search['trials']} trials, {new_trials} of them new, in {search['seconds']:.0f} s; "
        f"best {best['time_us']:.1f} us, "
        f"{best['tflops']:.0f} TFLOP/s, {best['source']}{failed}"
    )


def run_acceptance(
    session: Session, report: Json, corpus: Path, samples: int, trials: int
) -> None:
    def record(name: str, step: Json, describe: Callable[[Json], str]) -> None:
        report[name] = step
        report["ok"] = report["ok"] and step["ok"]
        session.save(report)
        say(f"{name:<12}{describe(step)}")

    record("corpus", check_corpus(session, corpus), describe_runs)
    record("schedules", check_samples(session, samples), describe_runs)
    record("pytorch", check_pytorch(session), describe_pytorch)
    record("main_job", run_main_job(session, trials), describe_search)
    record(
        "comparison", compare_winner(session, report["main_job"]), describe_comparison
    )
    report["complete"] = True
