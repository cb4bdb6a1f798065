"""Following one run, or several walkers, from another process."""

from __future__ import annotations

import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..store import Estimate, Event, Run, is_run, layout
from . import conditions
from .compatible import check_walkers
from .conditions import estimator_options
from .pace import Pace, one_thread
from .representatives import with_structures
from .runs import Paths, as_paths, final_model, fit_runs, saved_model

if TYPE_CHECKING:
    from ..model import Model
    from ..online import OnlineEstimator

_KEPT = 1000  # estimates, and events
_SHARE = 0.2  # of wall time, for estimates of several walkers
_ABOUT_STATES = ("new state", "state merged", "state withdrawn", "transition", "converged")


def history(run: Run) -> list[Estimate]:
    """Return a run's estimates with rising frame counts: none that a rewind undid, and at most 1,000."""
    return _extended([], run.history())


class Follower:
    """The current model, history and events of runs that other processes write. Call `refresh` to look.

    For one run, these are its reporter's. Several are estimated here, as one model.

    Parameters
    ----------
    paths : path, or sequence of paths
        Runs that have not started yet are waited for.

    Attributes
    ----------
    model : Model or None
        None before the first estimate; final once every run has finished.
    history : list of Estimate
    events : list of Event
        The last 1,000, oldest first.
    runs : list of Run
        Those that have started, as of the last `refresh`.
    waiting : list of Path
        The others.
    """

    model: Model | None
    history: list[Estimate]
    events: list[Event]

    def __init__(self, paths: Paths) -> None:
        self._paths = as_paths(paths)
        self.runs: list[Run] = []
        self.waiting = list(self._paths)
        self._start_over()

    @property
    def alive(self) -> bool:
        """Whether any run is being written."""
        return any(run.alive for run in self.runs)

    @property
    def dt(self) -> float | None:
        """The time between frames in ps, if known."""
        return estimator_options(self.runs[0].header, self.runs[0].progress)["dt"] if self.runs else None

    def refresh(self) -> bool:
        """Read what is new, and return whether the model, the history or the events changed."""
        before = self.model, self.history, self.events
        earlier = {run.path: run for run in self.runs}
        self.waiting = [path for path in self._paths if _not_started(path)]
        self.runs = [Run(path) for path in self._paths if path not in self.waiting]
        check_walkers(self.runs)
        identities = {(run.path, run.header["id"]) for run in self.runs}
        if any((path, run.header["id"]) not in identities for path, run in earlier.items()):  # overwritten
            self._start_over()
            earlier = {}

        alone = len(self._paths) == 1
        for run in self.runs:
            events = run.events(earlier.get(run.path))
            if alone:
                self.history = _extended(self.history, run.history(earlier.get(run.path)))
            else:
                events = [
                    replace(event, message=f"{run.path.name}: {event.message}")
                    for event in events
                    if event.kind not in _ABOUT_STATES
                ]
            self._add(events)
        if any(run.n_frames for run in self.runs):
            with one_thread():
                self._estimate(alone)
        return any(
            now is not then for now, then in zip((self.model, self.history, self.events), before, strict=True)
        )

    def _start_over(self) -> None:
        from .tracker import Tracker

        self.model, self.history, self.events = None, [], []
        self._tracker, self._pace = Tracker(), Pace(_SHARE)
        self._pace.due = 0.0
        self._online: OnlineEstimator | None = None
        self._basis: object = None
        self._shown: object = None
        self._fed: dict[Path, int] = {}
        self._keys: dict[tuple[Path, int], int] = {}  # a lasting number for each run's trajectories
        self._order: dict[tuple[Path, int], int] = {}  # their numbers in the running buffer

    def _estimate(self, alone: bool) -> None:
        finished = not self.waiting and all(run.progress.closed for run in self.runs)
        first = self.runs[0]
        if alone and first.progress.estimate and not finished:
            if self._shown != first.progress.estimate["clock"] and (model := saved_model(first)):
                self._shown = first.progress.estimate["clock"]
                self.model = with_structures(model, self.runs)
            return
        extent = finished, [(run.path, run.progress.revision, run.n_frames) for run in self.runs]
        if extent == self._shown or not (finished or time.monotonic() >= self._pace.due):
            return
        with self._pace.spending():
            try:
                if not finished:
                    self._catch_up()
                elif alone:
                    self.model = final_model(first.path)
                    self.history = _extended(self.history, [Estimate.of(self.model)])
                else:
                    if not self.history:
                        self._catch_up()
                    everything = [(run.path, i) for run in self.runs for i in range(len(run.lengths))]
                    self._show(fit_runs(self.runs)[0], everything)
            except ValueError as error:
                self._online = None
                message = f"No estimate could be made: {error}"
                if not self.events or self.events[-1].message != message:
                    self._add([Event("problem", message, sum(run.n_frames for run in self.runs))])
        self._shown = extent

    def _catch_up(self) -> None:
        from ..online import OnlineEstimator

        options = estimator_options(self.runs[0].header, self.runs[0].progress)
        basis = options, {run.path: run.progress.revision for run in self.runs if run.progress.revision}
        if self._online is None or basis != self._basis:
            self._online, self._basis, self._fed, self._order = OnlineEstimator(**options), basis, {}, {}
        remarks = conditions.remarks([run.progress for run in self.runs], self.runs[0].interval)
        # Walkers that have been going for long are read in stages, to show how the estimate came about.
        stages = 1 if self.history else min(12, 1 + sum(run.n_frames for run in self.runs) // 1000)
        for stage in range(1, stages + 1):
            for run in self.runs:
                stop = run.n_frames * stage // stages
                for trajectory, features in run.blocks(self._fed.get(run.path, 0), stop):
                    number = self._order.setdefault((run.path, trajectory), len(self._order))
                    self._online.add(features, trajectory=number)
                self._fed[run.path] = stop
            self._show(self._online.fetch_model().annotated(**remarks), list(self._order))
        assert self.model is not None
        self.model = with_structures(self.model, self.runs, list(self._order))

    def _show(self, model: Model, trajectories: list[tuple[Path, int]]) -> None:
        keys = [self._keys.setdefault(trajectory, len(self._keys)) for trajectory in trajectories]
        self.model, events = self._tracker.update(model, keys)
        if len(self._paths) > 1:  # a single run's reporter tells its own story
            self.history = _extended(self.history, [Estimate.of(self.model)])
            self._add(events)

    def _add(self, events: list[Event]) -> None:
        if events:
            self.events = sorted([*self.events, *events], key=lambda event: event.clock)[-_KEPT:]


def _not_started(path: Path) -> bool:
    if is_run(path):
        return False
    return not path.exists() or (path / layout.LOCK).exists() or (path.is_dir() and not any(path.iterdir()))


def _extended(earlier: list[Estimate], later: list[Estimate]) -> list[Estimate]:
    if not later:
        return earlier
    estimates = list(earlier)
    for estimate in later:
        while estimates and estimates[-1].frames >= estimate.frames:
            estimates.pop()
        estimates.append(estimate)
    if len(estimates) > _KEPT:
        stretch = estimates[-1].frames // (_KEPT // 2) + 1
        estimates = list({estimate.frames // stretch: estimate for estimate in estimates}.values())
    return estimates
