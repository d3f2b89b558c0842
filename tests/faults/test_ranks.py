"""Three ranks under mpirun, on this machine."""

import os
import signal
import time
import unittest
from pathlib import Path

from rig import BUILD, PROBLEM, RigTest


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


class Ranks(RigTest):
    def relays(self) -> dict[str, int]:
        """Their process ids, by rank."""
        return {
            variable.partition("=")[2]: pid
            for pid, variables in self.rig.processes().items()
            for variable in variables
            if variable.startswith("OMPI_COMM_WORLD_RANK=")
            and Path(f"/proc/{pid}/exe").resolve().name == "tune-mpi"
        }

    def test_a_job_that_dies_goes_on_and_a_fault_costs_one_trial(self) -> None:
        self.rig.script(gpus="==", team="2", run_ms="2000")
        job = self.rig.start([*PROBLEM, "--trials", "8"], ranks=3)
        self.rig.await_kernels(3)
        relays = self.relays()
        self.assertEqual(sorted(relays), ["0", "1", "2"])
        before = sum(map(cpu_seconds, relays.values()))
        time.sleep(1)
        self.assertLess(
            sum(map(cpu_seconds, relays.values())) - before, 0.3, "ranks spin"
        )
        os.kill(relays["2"], signal.SIGKILL)
        job.communicate()
        self.assertNotEqual(job.returncode, 0)
        self.rig.await_no_processes()
        done = self.rig.records()
        self.assertEqual({record["failure"] for record in done}, {None})

        self.rig.journal.write_text("")
        self.rig.script(kernels="...f.c........", run_ms="0")
        result = self.rig.search(8, ranks=3)
        self.assertEqual((result["earlier_trials"], result["trials"]), (len(done), 8))
        self.assertEqual(
            result["failed"], {"compile": 0, "wrong_result": 0, "device": 2}
        )
        self.assert_right_winner(result)
        workers = {worker["name"]: worker["trials"] > 0 for worker in result["workers"]}
        self.assertEqual(workers, {"rank 1, GPU 0": True, "rank 2, GPU 1": True})

    def test_ranks_that_share_a_gpu_do_not_both_time_on_it(self) -> None:
        result = self.rig.search(2, ranks=3)
        self.assertEqual([worker["trials"] for worker in result["workers"]], [2, 0])
        self.assertIn("only compiles", result["workers"][1]["left_out"])

    def test_an_error_is_told_once(self) -> None:
        result = self.rig.run(["--workload", "matmul_bf61"], status=2, ranks=3)
        self.assertEqual(result["stderr"].count("matmul_bf61"), 1)

    def test_only_the_relay_needs_mpi(self) -> None:
        self.assertIn(b"libmpi.so", (BUILD / "tune-mpi").read_bytes())
        for name in ["tune", "tune-worker"]:
            self.assertNotIn(b"libmpi.so", (BUILD / name).read_bytes())


if __name__ == "__main__":
    unittest.main()
