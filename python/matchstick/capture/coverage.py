"""Counts what the checks compared and what they left out, so that a verdict can say so."""

import collections

from matchstick.accuracy.results import Findings
from matchstick.capture.reporter import Reporter
from matchstick.places import Json

MOST_GAPS = 20
MOST_POINTS = 256


class Coverage:
    def __init__(self, reporter: Reporter) -> None:
        self.reporter = reporter
        self.counts: collections.Counter[str] = collections.Counter()
        self.graphs: dict[str, set[int]] = {"graphs": set(), "graphs_due": set(), "graphs_compared": set()}
        self.gaps: collections.Counter[tuple[str, str, str]] = collections.Counter()
        self.caveats: dict[str, None] = {}
        self.rounding = False
        self._errors: dict[int, float] = {}
        self._span = 1  # How many steps share a point.
        self._written: object = None

    def graph(self, standing: str, graph: int) -> None:
        if not self.reporter.muted:  # Otherwise it is one of our own.
            self.graphs[standing].add(graph)

    def gap(self, what: str, why: str, option: str = "") -> None:
        if (what, why, option) in self.gaps or len(self.gaps) < MOST_GAPS:
            self.gaps[what, why, option] += 1

    def add(self, findings: Findings, step: int) -> None:
        self.caveats |= dict.fromkeys(findings.caveats)
        self.rounding |= findings.rounding
        self._add_error(step, findings.error)
        if len(self._errors) > MOST_POINTS:
            errors, self._errors, self._span = self._errors, {}, 2 * self._span
            for earlier, error in errors.items():
                self._add_error(earlier, error)

    def _add_error(self, step: int, error: float) -> None:
        point = step - step % self._span
        self._errors[point] = max(error, self._errors.get(point, 0))

    def errors(self) -> list[tuple[int, float]]:
        return sorted(self._errors.items())

    def write(self, always: bool = False) -> None:
        """A process may be killed at any time. So it is written when there is news, and when the calls have doubled."""
        sizes = {name: len(graphs) for name, graphs in self.graphs.items()}
        news = (sizes, len(self.gaps), len(self.caveats), self.rounding, self.counts["calls"].bit_length())
        if always or news != self._written:
            self._written = news
            gaps: list[Json] = [
                {"what": what, "why": why, "option": option, "count": count}
                for (what, why, option), count in self.gaps.items()
            ]
            fields = {"gaps": gaps, "caveats": list(self.caveats), "rounding": self.rounding}
            self.reporter.note("coverage", **self.counts, **sizes, **fields)
