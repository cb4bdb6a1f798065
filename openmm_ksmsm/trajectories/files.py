"""From a topology and any number of trajectory files to a model."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from ..features import Atoms, Featurizer, Function, as_features
from ..features.atoms import Indices, Selection
from ..features.definitions import NoTorsions
from ..model import Model
from ..spacing import in_run_order
from ..units import Duration, frame_spacing
from .cache import Cache, digest, signature
from .dataset import assemble, short_names
from .extraction import Recorder, Recording, plan_jobs, run_job
from .fitting import check_options, fit, with_structures
from .opening import open_trajectory, open_universe
from .source import Block, Source
from .spill import Spill
from .workers import default_threads, map_in_order

Pathlike = str | os.PathLike[str]


@dataclass(frozen=True)
class Results:
    """A model, and the features behind it: one (frames, features) array per trajectory."""

    model: Model
    features: list[NDArray[np.float32]]


def analyze(
    topology: Pathlike,
    trajectories: Pathlike | Iterable[Pathlike] = (),
    *,
    features: Any = None,
    select: Selection | None = None,
    reference: Any = None,
    stride: int = 1,
    dt: Duration | None = None,
    consecutive: bool = False,
    use_box: bool | None = None,
    cache: Pathlike | None = None,
    client: Any = None,
    threads: int | None = None,
    verbose: bool = False,
    **options: Any,
) -> Results:
    """Analyse trajectory files, as ``ksmsm analyze`` does. Only a few files are open at a time.

    Parameters
    ----------
    topology : path
        Any topology that MDAnalysis reads. Without `trajectories`, its own frames are analysed.
    trajectories : path or paths
    features : optional
        By default the first of ``"backbone"``, ``"ca_torsions"`` and ``"rmsd"`` that the selection has.
    select : str or indices, optional
        An MDAnalysis selection; by default everything but water and ions.
    reference : optional
        For RMSD and contacts; by default the first frame of the first file.
    stride : int
        Use every `stride`-th frame.
    dt : float or str, optional
        The time between the files' frames, before any stride: ps, or a text such as ``"10 ps"``.
    consecutive : bool
        The files are parts of one run, not independent runs.
    use_box : bool, optional
        Whether the box belongs to the coordinates. By default it does, unless the frames look aligned.
    cache : path, optional
        A folder in which features are kept for the next call. Your own functions are never cached.
    client : dask.distributed.Client, optional
        Read and featurise on its workers, which must see the files under the same paths.
    threads : int, optional
        For reading without a client; by default one per core, up to eight.
    verbose : bool
        Show progress bars.
    **options
        For `KSEstimator`: `n_states`, `window`, `lagtime`, `skip`, `method`.

    Returns
    -------
    Results
        With the attributes `model` and `features`.
    """
    check_options(options)
    spacing, requests = frame_spacing(dt), None if features is None else as_features(features)
    if not isinstance(stride, int | np.integer) or stride < 1:
        raise ValueError(f"stride={stride!r} must be a whole number, 1 or more.")
    paths, notes = _list_files(topology, trajectories, consecutive)
    atoms = Atoms.from_universe(open_universe(os.fspath(topology)))
    own_code = any(isinstance(request, Function) for request in requests or ())
    with ExitStack() as stack:
        if cache is None or own_code:
            cache = stack.enter_context(tempfile.TemporaryDirectory(prefix="ksmsm-"))
        store = Cache(cache)
        positions, box = _first_frame(paths, len(atoms), store)
        build = partial(
            Featurizer,
            atoms,
            positions,
            None if use_box is False else box,
            select=select,
            reference=reference,
        )
        featurizer = build(features=requests) if requests else _with_default_features(build, notes)

        # The stride must run on across consecutive files, which are therefore read in full.
        read_stride = 1 if consecutive and len(paths) > 1 else int(stride)
        threads = 1 if own_code else threads or default_threads()
        reading = _Reading(store, featurizer, len(atoms), use_box, read_stride, client, threads, verbose)
        recordings, features_of = reading.record(paths)
        spill = Spill(len(featurizer.names), store.folder)
        dataset = assemble(
            recordings,
            features_of,
            spill,
            dt=spacing,
            consecutive=consecutive,
            read_stride=read_stride,
            thin=int(stride) // read_stride,
        )

    def read_frame(index: int, address: int) -> Block:
        return open_trajectory(recordings[index].name, len(atoms)).read(
            np.array([address]), featurizer.structure_indices
        )

    model = fit(dataset, featurizer, options).annotated(notes=notes)
    return Results(with_structures(model, dataset, featurizer, read_frame, use_box), dataset.features)


def _list_files(topology: Pathlike, trajectories: Any, consecutive: bool) -> tuple[list[str], list[str]]:
    given = [trajectories] if isinstance(trajectories, str | os.PathLike) else list(trajectories)
    paths = [os.path.abspath(path) for path in given or [topology]]
    distinct: dict[str, str] = {}
    for path in paths:
        distinct.setdefault(os.path.realpath(path), path)
    notes = [] if len(distinct) == len(paths) else ["Files that were given twice were used once."]
    paths = list(distinct.values())
    # A job that has only just started leaves an empty file.
    empty = [path for path in paths if not os.path.getsize(path)]
    if 0 < len(empty) < len(paths):
        notes.append(f"Left out {len(empty):,} empty file(s), such as {os.path.basename(empty[0])}.")
        paths = [path for path in paths if path not in set(empty)]
    if consecutive and (ordered := in_run_order(paths)) != paths:
        paths = ordered
        notes.append(f"The parts were put in numerical order: {', '.join(short_names(paths)[:3])}, ...")
    return paths, notes


def _first_frame(paths: Sequence[str], n_atoms: int, cache: Cache) -> tuple[Any, Any]:
    """The positions and box, in nm, of the first whole frame."""
    for path in paths:
        key, version = digest("first frame", path, n_atoms), signature(path)
        if entry := cache.load(key, version):
            return entry["positions"], entry["box"]
        source = open_trajectory(path, n_atoms)
        if (
            len(addresses := source.survey()[0])
            and (block := source.read(addresses[:1], np.arange(n_atoms))).present[0]
        ):
            positions, box = 0.1 * block.positions[0].astype(float), 0.1 * block.boxes[0]
            cache.store(key, version, positions=positions, box=box)
            return positions, box
    raise ValueError(f"There are no whole frames to analyse in {paths[0]}.")


def _with_default_features(build: Any, notes: list[str]) -> Featurizer:
    for name in ("backbone", "ca_torsions"):
        try:
            featurizer: Featurizer = build(features=name)
            break
        except NoTorsions:
            continue
    else:
        name, featurizer = "rmsd", build(features="rmsd")
    if name != "backbone":
        notes.append(f"The selection has no backbone torsions, so the features are {name!r}.")
    return featurizer


def _survey(path: str, n_atoms: int) -> tuple[Source, Indices, bool, list[int]]:
    version = signature(path)  # Taken first: a file that grows from here on is read again next time.
    source = open_trajectory(path, n_atoms)
    return source, *source.survey(), version


@dataclass(frozen=True)
class _Reading:
    """Fills the cache with every `stride`-th frame's features."""

    cache: Cache
    featurizer: Featurizer
    n_atoms: int
    use_box: bool | None
    stride: int
    client: Any
    threads: int
    verbose: bool

    def record(self, paths: Sequence[str]) -> tuple[list[Recording], Any]:
        """Return each file's recording, and a function from a file's index to its features."""
        width, description = len(self.featurizer.names), self.featurizer.description
        keys = {path: digest(digest(description), self.n_atoms, self.use_box, path) for path in paths}
        found = {path: self.cache.load_recording(keys[path], path, width, self.stride) for path in paths}
        read = self._read({path: keys[path] for path, entry in found.items() if entry is None})
        entries = [found[path] or (read[path], self.stride) for path in paths]
        recordings = [replace(r, stamps=r.stamps[:: self.stride // stride]) for r, stride in entries]

        def features_of(index: int) -> NDArray[np.float32]:
            return self.cache.features(keys[paths[index]], width)[:: self.stride // entries[index][1]]

        return recordings, features_of

    def _read(self, keys: dict[str, str]) -> dict[str, Recording]:
        run = partial(map_in_order, client=self.client, threads=self.threads)
        bar = partial(tqdm, disable=not (self.verbose and keys))
        surveys = run(partial(_survey, n_atoms=self.n_atoms), keys)
        light = self.featurizer.without_structure()
        plans = []
        for source, addresses, truncated, version in bar(surveys, "Opening", len(keys), unit="file", delay=1):
            frames = np.arange(0, len(addresses), self.stride)
            jobs = plan_jobs(source, frames, addresses[frames], light, self.use_box)
            plans.append((Recorder(source.name, source.timing, len(addresses), truncated), version, jobs))
        jobs = [job for _, _, planned in plans for job in planned]
        recordings = {}
        total = sum(len(job.frames) for job in jobs)
        with (
            closing(run(run_job, jobs)) as parts,
            bar(desc="Reading", total=total, unit="frame", unit_scale=True) as progress,
        ):
            counted = (
                part for part in parts if progress.update(len(part.stamps) + len(part.unreadable)) or True
            )
            for (path, key), (recorder, version, planned) in zip(keys.items(), plans, strict=True):
                own = islice(counted, len(planned))
                recordings[path] = self.cache.store_recording(key, version, self.stride, recorder, own)
        return recordings
