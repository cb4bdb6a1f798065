"""The verdict on what the default method found."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from ..discovery.dictionary import MOST_PAIRED_WAVES
from ..discovery.search import MOST_STATES
from ..kinetics.relaxation import Relaxations
from ..options import Options
from ..series import Series
from ..units import format_time
from ..verdict import Kind, Verdict
from .assembly import Findings

# Below this many frames, finding nothing says nothing.
_LEAST_FRAMES = 200
_LEAST_RUN = 4
# With fewer jumps a timescale is known to a factor of five at best.
_LEAST_JUMPS = 5.5


def _listed(states: Iterable[int]) -> str:
    *others, last = map(str, states)
    return f"states {', '.join(others)} and {last}" if others else f"state {last}"


@dataclass(frozen=True)
class Judge:
    """Puts the findings on a `series` of every `stride`-th frame into words."""

    findings: Findings
    relaxations: Relaxations
    series: Series
    options: Options
    stride: int

    def verdict(self, hit_limit: bool) -> Verdict:
        """Return the gravest case that applies; the others become cautions."""
        (kind, reason), *others = self._cases()
        cautions = [
            f"Also {other}: {text}" for other, text in others if other in ("seen once", "still drifting")
        ]
        return Verdict(kind, reason, [*cautions, *self._cautions(hit_limit)])

    def _time(self, frames: float) -> str:
        return format_time(
            frames * self.stride * (self.options.dt or 1), "ps" if self.options.dt else "frames"
        )

    def _cases(self) -> Iterator[tuple[Kind, str]]:
        seen, network = self.findings.seen, self.findings.network
        n_states, n_jumps, longest = len(seen), int(seen.sum()), max(self.series.lengths)
        if len(network.connected_sets) > 1:
            sets = "; ".join(_listed(states) for states in network.connected_sets)
            yield (
                "disconnected",
                (
                    f"no run passes between these sets: {sets}. They have no rate between them, and their "
                    "populations only reflect where the runs began. Run longer, or start runs in between."
                ),
            )
        if self.relaxations.drift:
            start = self.options.skip + self.relaxations.drift * longest
            yield (
                "still drifting",
                (
                    f"the first {self._time(start)} differ from the rest, so this is not an equilibrium. "
                    "Skip the start as equilibration, or run longer."
                ),
            )
        entered, left = seen.sum(axis=0), seen.sum(axis=1)
        once = np.flatnonzero((np.minimum(entered, left) <= 1) & (np.maximum(entered, left) == 1))
        if len(once):
            rest = int(np.delete(np.delete(seen, once, 0), once, 1).sum())
            yield (
                "seen once",
                (
                    f"{_listed(once)} had a single visit{' each' * (len(once) > 1)}, so rates to and from there are "
                    "bounds, and populations are rough. Run longer."
                    + (
                        f" The other states are resolved, with {rest:,} transitions."
                        if rest >= 2 * _LEAST_JUMPS
                        else ""
                    )
                ),
            )
        elif network.one_way.any():
            source, target = np.argwhere(network.one_way)[0]
            yield (
                "seen once",
                (
                    f"runs go from state {target} to state {source} but never return, so the rates back are upper "
                    "bounds, and populations are rough. Run longer."
                ),
            )
        if self.relaxations.too_slow:
            yield "too little data", "something changes too slowly to be timed in these data. Run longer."
        if n_states > 1:
            if self.findings.slowest_events < _LEAST_JUMPS:
                yield (
                    "too little data",
                    (
                        f"{n_states} states, but the slowest process rests on about "
                        f"{self.findings.slowest_events:.0f} transitions. Run longer."
                    ),
                )
            yield "resolved", f"{n_states} metastable states, with {n_jumps:,} transitions between them."
        elif self.findings.processes:
            slowest = self._time(max(1 / process.rate.real for process in self.findings.processes))
            yield (
                "slow but not metastable",
                (f"the features relax over {slowest}, but no barrier between states can be seen in them."),
            )
        elif len(self.series) < _LEAST_FRAMES or longest < _LEAST_RUN:
            yield (
                "too little data",
                (
                    f"{len(self.series):,} frames, at most {longest:,} in a row, cannot show a slow process. Run longer."
                ),
            )
        else:
            yield (
                "nothing slow",
                (
                    f"these features forget their past within {self._time(2)}, as far as {self._time(len(self.series))} "
                    "can show. Other features, or a longer run, may still reveal states."
                ),
            )

    def _cautions(self, hit_limit: bool) -> Iterator[str]:
        findings, options = self.findings, self.options
        n_states = len(findings.seen)
        if options.n_states and n_states < options.n_states:
            yield f"{options.n_states} states were asked for, but the data support {n_states}."
        if hit_limit and not options.n_states:
            yield f"Only the {MOST_STATES} slowest states are shown; set n_states for more."
        if options.window and findings.window != options.window:
            yield f"A window of {self._time(options.window)} does not separate the states; {self._time(findings.window)} was used."
        if options.lagtime and any(2 * process.lag < options.lagtime for process in findings.processes):
            yield f"What is too fast to be read at a lag of {self._time(options.lagtime)} was read at a shorter one."
        if not findings.network.reversible:
            yield "The jumps break detailed balance: they have a direction."
        angles = options.columns(self.series.n_features)[1]
        if n_states == 1 and len(angles) + angles.sum() > MOST_PAIRED_WAVES:
            yield "With this many features, states that differ only in how two of them vary together are not sought."
