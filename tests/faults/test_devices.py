"""--devices."""

import unittest

from rig import PROBLEM, RigTest, true_time_us


class Devices(RigTest):
    def test_like_gpus_share_the_trials_and_one_scale_and_one_holds_the_final(
        self,
    ) -> None:
        self.rig.script(gpus="=us=", kernels=".....f...", team="3")
        result = self.rig.search(7, "--devices", "all")
        self.assert_right_winner(result)
        self.assertEqual(result["failed"]["device"], 1)
        self.assertEqual({note[0] for note in self.rig.notes("ran")}, {"0", "2", "3"})
        self.assertEqual({note[0] for note in self.rig.notes("final")}, {"0"})
        self.assertEqual(sum(worker["trials"] for worker in result["workers"]), 7)
        self.assertIn("unlike", result["workers"][1]["left_out"])
        self.assertIn("GPU 1 was left out", result["stderr"])

    def test_a_slower_gpu_of_the_same_kind_times_on_the_scale_of_the_first(
        self,
    ) -> None:
        self.rig.script(gpus="=s", team="2", run_ms="200")
        search = self.rig.start([*PROBLEM, "--trials", "30", "--devices", "0,1"])
        self.rig.await_kernels(6)  # Before any final replaces their times.
        search.kill()
        search.communicate()
        self.rig.await_no_processes()
        true_times = {round(true_time_us(kernel), 1) for kernel in self.rig.kernels()}
        # A candidate far behind gets only single launches, with nothing beside them.
        paired = [one for one in self.rig.records() if one["timing"].endswith("graph")]
        times = {round(record["time_us"], 1) for record in paired}
        self.assertTrue(times and times <= true_times, (times, true_times))

    def test_the_first_listed_gpu_gives_the_target(self) -> None:
        self.rig.script(gpus="=u")
        result = self.rig.search(1, "--devices", "1,0")
        self.assertEqual(
            (result["target"], result["best"]["device"]), ("sm_75", "NVIDIA Other")
        )

    def test_the_others_go_on_when_a_gpu_breaks_and_no_schedule_is_blamed(self) -> None:
        self.rig.script(gpus="b=", team="2")
        result = self.rig.search(4, "--devices", "0,1")
        self.assertEqual(
            [record["failure"] for record in self.rig.records()], [None] * 4
        )
        self.assert_right_winner(result)
        self.assertIn("no longer available", result["workers"][0]["left_out"])
        self.assertEqual({note[0] for note in self.rig.notes("final")}, {"1"})

    def test_bad_lists_are_refused(self) -> None:
        self.rig.script(gpus="==")
        for devices, cause in [
            ("0,2", "there is no GPU 2"),
            ("1,1", "twice"),
            ("0,", "such as 0,1,3"),
            ("-1", "such as 0,1,3"),
            ("99999999999999999999", "such as 0,1,3"),
        ]:
            self.assertIn(
                cause, self.rig.search(1, "--devices", devices, status=2)["error"]
            )


if __name__ == "__main__":
    unittest.main()
