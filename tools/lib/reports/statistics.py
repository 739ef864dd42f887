"""From berth-interleave's samples to the lines of the benchmark's table."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass

Sample = dict[str, float]
Samples = dict[str, list[Sample]]  # each contender's, round by round

RELATIONS: dict[str, Callable[[float, float], bool]] = {
    ">=": operator.ge,
    ">": operator.gt,
    "<=": operator.le,
}


def ratio(dividend: float | None, divisor: float | None) -> float | None:
    if dividend is None or divisor is None or divisor <= 0:
        return None
    return dividend / divisor


def quantile(values: Sequence[float], fraction: float) -> float:
    """Interpolates between the two nearest values."""
    ordered = sorted(values)
    place = (len(ordered) - 1) * fraction
    below, above = ordered[math.floor(place)], ordered[math.ceil(place)]
    return below + (above - below) * (place % 1)


@dataclass(frozen=True)
class Metric:
    """A sample's `field`, times `scale`, and divided by its field `per` if that is named."""

    text: str
    field: str
    per: str = ""
    scale: float = 1
    unit: str = ""
    worst: bool = False  # judged by the maximum, not the median

    def of(self, sample: Sample) -> float | None:
        value = ratio(sample.get(self.field), sample.get(self.per) if self.per else 1)
        return None if value is None else value * self.scale


METRICS = {
    "efficiency": Metric("work per CPU-second", "operations", "cpu_ns", 1e9),
    "cpu": Metric("CPU per operation", "cpu_ns", "operations", unit="ns"),
    "rate": Metric("work per second", "operations", "seconds"),
    "time": Metric("time per operation", "seconds", "operations"),
    "p50": Metric("median round trip", "p50_us", unit="us"),
    "p99": Metric("99th percentile", "p99_us", scale=1e-3, unit="ms"),
    "burst_p99": Metric("slowest as it blocks", "burst_p99_us", scale=1e-3, unit="ms"),
    "blocked": Metric("time blocked", "blocked_p50_us", scale=1e-3, unit="ms"),
    "watcher": Metric("watcher's share of a core", "watcher_ns", "seconds", 1e-7, "%"),
    "threads": Metric("most threads", "threads", worst=True),
    "wakeups": Metric("most wake-ups in a round", "wakeups", worst=True),
    "wakeup_rate": Metric("wake-ups a second", "wakeups", "seconds"),
    "instructions": Metric("instructions per operation", "instructions", "operations"),
    "footprint": Metric("all memory, for each connection", "memory", "connections", unit="B"),
    "bytes": Metric("memory for each", "bytes", unit="B"),
}


@dataclass(frozen=True)
class Question:
    """What a line shows: the subject's metric, over the peer's if there is one."""

    metric: str
    subject: str
    peer: str = ""
    relation: str = ""
    target: str = ""


@dataclass(frozen=True)
class Line:
    question: Question
    value: float | None
    quartiles: tuple[float, ...]  # the lower and upper, or none

    @property
    def met(self) -> bool | None:
        """None without a target. A line with no value has missed its target."""
        asked = self.question
        if not asked.relation:
            return None
        return self.value is not None and RELATIONS[asked.relation](self.value, float(asked.target))


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    lines: list[Line]


def read_samples(text: str) -> Samples:
    """Each line is a contender, a tab, and "field=value" pairs."""
    samples: Samples = {}
    for line in text.splitlines():
        name, pairs = line.split("\t")
        fields = (pair.split("=") for pair in pairs.split())
        samples.setdefault(name, []).append({field: float(value) for field, value in fields})
    return samples


def answer(question: Question, samples: Samples) -> Line:
    """A ratio is taken within each round, so that a drift in the machine's speed cancels out."""
    metric = METRICS[question.metric]
    rounds = [metric.of(sample) for sample in samples[question.subject]]
    if question.peer:
        pairs = zip(rounds, samples[question.peer], strict=True)
        rounds = [ratio(ours, metric.of(theirs)) for ours, theirs in pairs]
    values = [value for value in rounds if value is not None]
    if not values:
        return Line(question, None, ())
    if metric.worst:
        return Line(question, max(values), ())
    quartiles = (quantile(values, 0.25), quantile(values, 0.75)) if len(values) > 1 else ()
    return Line(question, quantile(values, 0.5), quartiles)


def answer_all(text: str, samples: Samples) -> list[Line]:
    """Each line is a Question's fields, with tabs between them.

    A repeated one is left out, as is one whose contenders did not run.
    """
    questions = dict.fromkeys(Question(*line.split("\t")) for line in text.splitlines())
    return [
        answer(question, samples)
        for question in questions
        if question.subject in samples and (not question.peer or question.peer in samples)
    ]
