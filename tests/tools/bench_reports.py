"""The statistics and tables of tools/bench."""

import sys
import unittest

import tap_runner
from reports import tables
from reports.statistics import (
    METRICS,
    Line,
    Question,
    Row,
    answer,
    answer_all,
    quantile,
    read_samples,
)

# The ratios within the rounds are 2, 3 and 0.5, where that of the medians is 1.
SAMPLES = read_samples(
    "berth\toperations=20 seconds=1 threads=3 p99_us=2500\n"
    "libuv\toperations=10 seconds=1 threads=1\n"
    "berth\toperations=90 seconds=1 threads=9 p99_us=2500\n"
    "libuv\toperations=30 seconds=1 threads=1\n"
    "berth\toperations=30 seconds=1 threads=4 p99_us=2500\n"
    "libuv\toperations=60 seconds=1 threads=1\n"
)
QUESTIONS = "rate\tberth\tlibuv\t>=\t1.2\np99\tberth\t\t<=\t2\nthreads\tberth\t\n"
ROWS = [Row("echo", "Echo <of> 50 us, once", answer_all(QUESTIONS, SAMPLES))]


class Statistics(unittest.TestCase):
    def test_quantiles_interpolate(self) -> None:
        quantiles = [quantile([4, 1, 3, 2], fraction) for fraction in (0, 0.25, 0.5, 0.75, 1)]
        self.assertEqual(quantiles, [1, 1.75, 2.5, 3.25, 4])
        self.assertEqual(quantile([7], 0.25), 7)

    def test_metrics_have_their_units(self) -> None:
        sample = {"operations": 1000, "seconds": 2, "cpu_ns": 5e8, "watcher_ns": 6e7, "wakeups": 50}
        sample |= {"p99_us": 2500, "instructions": 7000}
        expected = {"efficiency": 2000, "cpu": 5e5, "rate": 500, "time": 0.002, "p99": 2.5}
        expected |= {"watcher": 3, "wakeups": 50, "wakeup_rate": 25, "instructions": 7}
        for name, value in expected.items():
            self.assertAlmostEqual(METRICS[name].of(sample), value, msg=name)

    def test_a_ratio_is_taken_within_each_round(self) -> None:
        line = answer(Question("rate", "berth", "libuv"), SAMPLES)
        self.assertEqual((line.value, line.quartiles), (2, (1.25, 2.5)))

    def test_a_worst_case_metric_gives_its_maximum(self) -> None:
        line = answer(Question("threads", "berth"), SAMPLES)
        self.assertEqual((line.value, line.quartiles), (9, ()))

    def test_a_round_that_would_divide_by_zero_is_left_out(self) -> None:
        samples = {"a": [{"seconds": 1, "operations": count} for count in (0, 4)]}
        line = answer(Question("time", "a"), samples)
        self.assertEqual((line.value, line.quartiles), (0.25, ()))

    def test_a_target_is_judged_by_its_relation(self) -> None:
        for relation, expected in {
            ">=": [False, True, True],
            ">": [False, False, True],
            "<=": [True, True, False],
            "": [None, None, None],
        }.items():
            question = Question("rate", "a", "", relation, "1")
            self.assertEqual([Line(question, value, ()).met for value in (0, 1, 2)], expected)

    def test_a_line_with_no_value_misses_its_target(self) -> None:
        line = answer(Question("p99", "berth", "libuv", "<=", "1"), SAMPLES)
        self.assertEqual((line.value, line.met), (None, False))

    def test_repeats_and_absent_contenders_are_left_out(self) -> None:
        lines = answer_all(
            "rate\tberth\tlibuv\n" * 2 + "rate\tberth\tring\nrate\tring\t\n", SAMPLES
        )
        self.assertEqual([line.question for line in lines], [Question("rate", "berth", "libuv")])


class Presentation(unittest.TestCase):
    def test_figures_have_about_three_digits(self) -> None:
        values = [0, 0.0534, 0.5, 1.234, 9.999, 12.34, 99.99, 12345.6, -1.234]
        texts = ["0", "0.053", "0.50", "1.23", "10.0", "12.3", "100", "12346", "-1.23"]
        self.assertEqual(list(map(tables.figure, values)), texts)

    def test_the_text_table_has_aligned_columns(self) -> None:
        self.assertEqual(
            tables.text(ROWS, "machine")[3:],
            [
                "work  measure          of             median   quartiles     target   result",
                "echo  work per second  berth / libuv  2.00     1.25 to 2.50  >= 1.2   met",
                "      99th percentile  berth          2.50 ms  2.50 to 2.50  <= 2 ms  MISSED",
                "      most threads     berth          9",
                "",
                "1 met, 1 missed",
            ],
        )

    def test_markdown_marks_a_miss(self) -> None:
        lines = tables.markdown(ROWS, "machine")
        self.assertTrue(lines[2].startswith("| Echo <of> 50 µs, once | work per second |"))
        self.assertTrue(lines[3].endswith("| 2.50 ms | 2.50 to 2.50 | ≤ 2 ms | **missed** |"))
        self.assertEqual(lines[-1], "machine: 1 met, 1 missed.")


if __name__ == "__main__":
    tap_runner.main(sys.argv[1:])
