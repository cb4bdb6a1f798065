"""The block readers against MDAnalysis's own."""

import os

import MDAnalysis as mda
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from MDAnalysis.lib.formats.libmdaxdr import XTCFile
from molecules import TRICLINIC, in_box, shaken, solvated, villin, write_xtc

from openmm_ksmsm.trajectories.dcd import DcdFile
from openmm_ksmsm.trajectories.opening import open_trajectory
from openmm_ksmsm.trajectories.xtc import XtcFile

pytestmark = pytest.mark.filterwarnings("ignore:DCDReader")


def assert_reads_like_mdanalysis(path, kind, atoms, step=1):
    with mda.coordinates.core.reader(path) as reader:
        source = open_trajectory(path, reader.n_atoms)
        addresses, truncated = source.survey()
        assert (type(source), len(addresses), truncated) == (kind, len(reader), False)
        block = source.read(addresses[::step], atoms)
        for row, ts in enumerate(reader[::step]):
            assert np.array_equal(block.positions[row], ts.positions[atoms])
            assert block.boxes[row] == pytest.approx(
                np.zeros((3, 3)) if ts.dimensions is None else ts.triclinic_dimensions, abs=1e-3
            )
            assert block.times[row] == pytest.approx(ts.time, rel=1e-5)


@given(
    st.integers(10, 200), st.sampled_from([1e1, 1e3, 1e4, 1e6, 3e6]), st.floats(0.01, 3), st.integers(0, 999)
)
def test_xtc_of_any_precision_and_spread(tmp_path_factory, n_atoms, precision, step, seed):
    rng = np.random.default_rng(seed)
    steps = step * rng.standard_normal((3, n_atoms, 3)) * rng.choice([0.02, 0.1, 1], (3, n_atoms, 1))
    path = str(tmp_path_factory.mktemp("xtc") / "walk.xtc")
    with XTCFile(path, "w") as file:
        for frame, xyz in enumerate(steps.cumsum(axis=1) % 5.5 if precision > 1e4 else steps.cumsum(axis=1)):
            file.write(xyz, TRICLINIC, frame, 0.5 * frame, precision)
    assert_reads_like_mdanalysis(path, XtcFile, np.arange(n_atoms))
    assert_reads_like_mdanalysis(path, XtcFile, np.unique(rng.integers(0, n_atoms, 3)), step=2)


def test_xtc_too_wide_to_pack_three_numbers_into_one(tmp_path):
    with XTCFile(str(tmp_path / "wide.xtc"), "w") as file:
        file.write(solvated().xyz[0, :999] * [9, 1, 1], TRICLINIC, 0, 0.0, 1e6)
        file.write(solvated().xyz[0, -999:], TRICLINIC, 1, 1.0, 1e6)
    assert_reads_like_mdanalysis(str(tmp_path / "wide.xtc"), XtcFile, np.arange(999))


def test_xtc_with_water(tmp_path):
    path = write_xtc(tmp_path / "water.xtc", in_box(shaken(solvated(), 3)))
    assert_reads_like_mdanalysis(path, XtcFile, np.arange(solvated().n_atoms))


@pytest.mark.parametrize("boxed", [False, True])
@pytest.mark.parametrize("step", [1, 3])
def test_dcd(tmp_path, boxed, step):
    frames = shaken(villin(3), 10)
    (in_box(frames) if boxed else frames).save(tmp_path / "run.dcd")
    assert_reads_like_mdanalysis(str(tmp_path / "run.dcd"), DcdFile, np.array([0, 5, 43]), step)


@pytest.mark.parametrize("suffix", ["xtc", "dcd"])
@pytest.mark.parametrize("lost", [1, 30, 200])
def test_a_truncated_frame_is_left_out(tmp_path, suffix, lost):
    path, frames = str(tmp_path / f"run.{suffix}"), shaken(villin(3), 10)
    frames.save(path)
    os.truncate(path, os.path.getsize(path) - lost)
    addresses, truncated = open_trajectory(path, frames.n_atoms).survey()
    assert (len(addresses), truncated) == (9, True)


@pytest.mark.parametrize("suffix", ["xtc", "dcd"])
def test_bytes_missing_from_the_middle_are_an_error(tmp_path, suffix):
    path, frames = tmp_path / f"run.{suffix}", shaken(villin(3), 40)
    frames.save(path)
    data = path.read_bytes()
    path.write_bytes(data[:2000] + data[2100:])
    source = open_trajectory(str(path), frames.n_atoms)
    with pytest.raises(ValueError, match="is damaged"):
        source.read(source.survey()[0], np.arange(frames.n_atoms))


@given(st.integers(0, 10_000))
def test_garbled_xtc_data_gives_numbers_or_an_error_but_no_crash(tmp_path_factory, seed):
    path, rng = tmp_path_factory.mktemp("xtc") / "run.xtc", np.random.default_rng(seed)
    frames = shaken(villin(3), 3)
    data = np.fromfile(write_xtc(path, frames), np.uint8)
    data[rng.integers(56, len(data), 8)] = rng.integers(0, 256, 8)
    data.tofile(path)
    source = open_trajectory(str(path), frames.n_atoms)
    try:
        addresses, _ = source.survey()
        assert len(addresses) == 0 or source.read(addresses, np.arange(frames.n_atoms)).present.all()
    except ValueError as error:
        assert "is damaged" in str(error)
