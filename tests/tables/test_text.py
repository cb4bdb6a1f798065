"""Text tables as programs write them and as people save them."""

import gzip
import io
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from openmm_ksmsm.tables import is_table, read_tables, section

VALUES = np.random.default_rng(0).normal(size=(80, 2)).round(6)


def rows(start=0, stop=80, values=VALUES, step=0.5):
    return "".join(f" {i * step:.6f} {values[i, 0]:.6f} {values[i, 1]:.6f}\n" for i in range(start, stop))


FIELDS = "#! FIELDS time x y\n#! SET min_x -pi\n#! SET max_x pi\n"
GRACE = '# Created by gmx\n@    title "Distance"\n@    xaxis  label "Time (ps)"\n@TYPE xy\n'
HEADERS = {"COLVAR": FIELDS, "d.xvg": GRACE + '@ s0 legend "x"\n@ s1 legend "y"\n', "t.txt": "time_ps x y\n"}


@pytest.fixture
def read(tmp_path):
    def read(content, name="COLVAR", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_tables(tmp_path / name, **options)

    return read


def separated(content, separator, end=""):
    return "".join(
        line if line.startswith("@") else separator.join(line.split()) + end + "\n"
        for line in content.splitlines(keepends=True)
    )


def commas(content):
    return re.sub(r"(\d)\.(\d)", r"\1,\2", content)


SAVED = {
    "clean": lambda content: content,
    "comma": lambda content: separated(content, ","),
    "comma and space": lambda content: separated(content, ", "),
    "tab": lambda content: separated(content, "\t"),
    "semicolon": lambda content: separated(content, ";"),
    "trailing separator": lambda content: separated(content, ";", end=";"),
    "decimal comma": commas,
    "decimal comma, semicolon": lambda content: commas(separated(content, ";")),
    "decimal comma, tab": lambda content: commas(separated(content, "\t")),
    "decimal comma, quoted": lambda content: re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', separated(content, ",")),
    "byte-order mark": lambda content: "\ufeff" + content,
    "CRLF": lambda content: content.replace("\n", "\r\n"),
    "CR": lambda content: content.replace("\n", "\r"),
    "title": lambda content: "Run 3\nAlanine dipeptide at 300 K, vacuum\n\n" + content,
    "title with a number per column": lambda content: "Run 3 2024\n" + content,
    "blank lines": lambda content: "\n" + content.replace("\n", "\n \n"),
    "no final newline": lambda content: content.rstrip(),
    "typeset minus": lambda content: re.sub(r"-(\d)", "\u2212\\1", content),
    "Fortran": lambda content: re.sub(r"(\.\d+)", r"\1D+00", content),
    "remarks": lambda content: content.replace("\n 1.0", " # checked\n# paused here\n 1.0"),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", HEADERS)
def test_every_way_of_saving_gives_the_same_table(read, name, saved):
    tables = read(SAVED[saved](HEADERS[name] + rows()), name)
    assert (tables.feature_names, tables.dt, tables.notes) == (("x", "y"), 0.5, ())
    assert tables.periodic == (name == "COLVAR", False)
    assert_array_equal(tables.features, [VALUES])


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize(
    "name", ["ala2_vacuum_unbiased_A.COLVAR", "mueller3_hightemp.COLVAR", "md_temperature.xvg"]
)
def test_public_tables_survive_every_way_of_saving(read, public_data, name, saved):
    content = "".join((public_data / "tables" / name).read_text().splitlines(keepends=True)[:70])
    if saved == "Fortran":
        content = re.sub(r"e-\d+", "", content)
    clean, tables = read(content, name), read(SAVED[saved](content), name)
    expected = np.loadtxt(io.StringIO(content), comments=["#", "@"])
    assert_array_equal(tables.features[0], expected[:, 1 : 1 + len(clean.feature_names)])
    for field in ("feature_names", "periodic", "dt", "cautions"):
        assert getattr(tables, field) == getattr(clean, field)


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("spaces", [" ", " +"])
@pytest.mark.parametrize("name", ["COLVAR", "d.xvg"])
def test_spaces_replaced_in_an_editor(read, name, spaces, separator):
    content = HEADERS[name] + rows().replace(" 0.", "  0.")
    tables = read(re.sub(spaces, separator, content), name)
    assert (tables.feature_names, tables.dt, tables.periodic[0]) == (("x", "y"), 0.5, name == "COLVAR")
    assert_array_equal(tables.features, [VALUES])


@given(
    seed=st.integers(0, 2**32),
    width=st.integers(1, 5),
    separator=st.sampled_from(",;\t "),
    comma=st.booleans(),
    index=st.booleans(),
    named=st.booleans(),
    scale=st.sampled_from([1e-7, 1, 1e4]),
)
def test_reads_what_pandas_writes(tmp_path_factory, seed, width, separator, comma, index, named, scale):
    values = scale * np.random.default_rng(seed).normal(size=(30, width))
    path = tmp_path_factory.mktemp("pandas") / "frame.csv"
    frame = pd.DataFrame(values, columns=list("abcde")[:width] if named else None)
    frame.to_csv(path, sep=separator, decimal="," if comma else ".", index=index)
    assert_array_equal(read_tables(path).features, [values])


@pytest.mark.parametrize("cut", range(2, len(rows(79, 80)) - 1))
def test_a_half_written_last_line_is_left_out(read, cut):
    tables = read(FIELDS + rows(0, 79) + rows(79, 80)[:cut])
    assert_array_equal(tables.features, [VALUES[:79]])
    assert "line 83 is half written" in tables.notes[0]


@pytest.mark.parametrize("cut", ["", " 30.0000", " 30.000000 0.123456 0.1", " 30.000000 0.12\n"])
@pytest.mark.parametrize("name", ["COLVAR", "t.txt"])
def test_a_restart_replaces_the_rows_past_its_checkpoint(read, name, cut):
    abandoned = rows(50, 60, VALUES + 1)
    tables = read(HEADERS[name] + rows(0, 50) + abandoned + cut + HEADERS[name] + rows(50, 80), name)
    assert_array_equal(tables.features, [VALUES])
    assert "Dropped 10 frame" in tables.notes[0]


def test_a_clock_that_starts_again_keeps_both_runs(read):
    tables = read(FIELDS + rows(0, 30) + FIELDS + rows(0, 80, -VALUES))
    assert_array_equal(tables.features[0], VALUES[:30])
    assert_array_equal(tables.features[1], -VALUES)


def test_a_restart_with_other_fields_is_matched_by_name(read):
    swapped = "#! FIELDS time y x\n" + rows(40, 80, VALUES[:, ::-1])
    assert_array_equal(np.concatenate(read(FIELDS + rows(0, 40) + swapped).features), VALUES)
    renamed = FIELDS + rows(0, 40) + "#! FIELDS time x z\n" + rows(40, 80)
    with pytest.raises(ValueError, match=r"from line 45\) lacks y"):
        read(renamed)
    assert_array_equal(np.concatenate(read(renamed, columns="x").features), VALUES[:, :1])


def test_long_files_are_converted_in_batches(read, monkeypatch):
    monkeypatch.setattr(section, "_BATCH", 100)
    values = np.random.default_rng(1).normal(size=(1000, 2)).round(6)
    assert_array_equal(read(FIELDS + rows(0, 1000, values) + " 500.0 0.1").features, [values])


def test_compressed_files(read):
    packed = gzip.compress((FIELDS + rows()).encode())
    assert_array_equal(read(packed, "COLVAR.gz").features, [VALUES])
    with pytest.raises(ValueError, match="cut short"):
        read(packed[:-30], "COLVAR.gz")


def test_openmm_state_data(read):
    header = '#"Progress (%)","Step","Time (ps)","Energy (kJ/mole)","Speed (ns/day)","Time Remaining"\n'
    lines = [
        f"{i}.0%,{250 * i},{0.5 * i + 1e-13 * i},{VALUES[i, 0]},{300 + i % 3},1:{i:02}\n" for i in range(60)
    ]
    tables = read(header + "".join(lines[:40]) + header + "".join(lines[40:]), "log.csv")
    assert (tables.feature_names, tables.dt) == (("Energy (kJ/mole)",), 0.5)
    assert_array_equal(tables.features, [VALUES[:60, :1]])


def test_a_row_of_units(read):
    tables = read("time,a,b\nns,nm,deg\n" + separated(rows(), ","), "t.csv")
    assert (tables.feature_names, tables.periodic, tables.dt) == (("a (nm)", "b"), (False, True), 500)


@pytest.mark.parametrize(("unit", "dt"), [("ps", 0.5), ("ns", 500), (r"\xm\f{}s", 5e5), (r"\mus", 5e5)])
def test_xvg_units(read, unit, dt):
    labels = f'@ xaxis label "Time ({unit})"\n@ yaxis label "Angle (degrees)"\n'
    tables = read(labels + rows(), "angle.xvg")
    assert (tables.dt, tables.feature_names, tables.periodic) == (dt, ("Angle 1", "Angle 2"), (True, True))
    assert_allclose(tables.features[0], np.radians(VALUES))


def test_xvg_data_sets_are_columns_not_runs(read):
    sets = ["".join(f"{2 * i} {value}\n" for i, value in enumerate(column)) for column in VALUES.T]
    content = (
        f'@ with g0\n@ title "projection"\n{sets[0]}&\n@ with g1\n@ xaxis label "Time (ps)"\n{sets[1]}&\n'
    )
    tables = read(content, "proj.xvg")
    assert tables.dt == 2
    assert_array_equal(tables.features, [VALUES])


def test_gmx_rama(read):
    labels = '@ xaxis label "Phi"\n@ yaxis label "Psi"\n'
    tables = read(labels + "".join(f"{a} {b} ALA-2\n" for a, b in VALUES), "rama.xvg")
    assert tables.feature_names == ("phi", "psi")
    assert_allclose(tables.features[0], np.radians(VALUES))
    with pytest.raises(ValueError, match="several residues"):
        read(labels + "".join(f"{a} {b} ALA-{i % 3}\n" for i, (a, b) in enumerate(VALUES)), "rama.xvg")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows of numbers"),
        (FIELDS, "no rows of numbers"),
        ("time,x\n", "no rows of numbers"),
        ((FIELDS + rows()).encode("utf-16"), "not UTF-8"),
        ("#! FIELDS time x\n" + rows(), "names 2 columns, but the rows hold 3"),
        ("#! FIELDS x y free\n#! SET nbins_x 80\n" + rows(), "grid, not a time series"),
        ('@ xaxis label "Residue"\n' + rows(), "not a time series"),
        ("t,x,y\n" + commas(separated(rows(), ",")), "decimal commas"),
        ("0,51\n0,73\n0,12\n", "one number or two"),
        (FIELDS + rows(0, 9) + " 4.5 0.1\n" + rows(10, 80), "line 13: 2 cell"),
        (FIELDS + rows(0, 9) + " 4.5 0.1 nan\n" + rows(10, 80), "line 13: column 'y' holds 'nan'"),
        ("t,x,y\n0,,1.5\n" + separated(rows(1), ","), "line 2: column 'x' is empty"),
        ("t,x,y\n#VALUE!,1.5,1.5\n" + separated(rows(1), ","), "line 2: column 't' holds '#VALUE!'"),
        ("t;x;y\n" + commas(separated(rows(), ";")) + "40;0.5;1,5\n", "line 82: column 'x' holds '0.5'"),
        ("x,y\n" + "".join(f"({abs(a)}),{b}\n" for a, b in VALUES), r"line 2: column 'x' holds '\(0.1"),
        ("t,x,y\n" + separated(rows(), ",") + "mean,0.1,0.2\n", "line 82: column 't' holds 'mean'"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_bad_files_are_refused_with_the_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_a_bad_cell_in_another_column_does_no_harm(read):
    tables = read(FIELDS + rows(0, 79) + f" 39.5 {VALUES[79, 0]} ******\n", columns="x")
    assert_array_equal(tables.features, [VALUES[:, :1]])


def test_tables_are_told_from_trajectories(tmp_path):
    (tmp_path / "output").write_text(FIELDS)
    (tmp_path / "colvar_run.xtc").write_bytes(b"\0\0\x07\xcb")
    for name in ("a.npy", "A.CSV", "COLVAR", "COLVAR.3", "bck.0.COLVAR", "d.xvg.gz", "#d.xvg.1#", "output"):
        assert is_table(tmp_path / name), name
    for name in ("top.pdb", "run1.dcd", "colvar_run.xtc", "top.parm7"):
        assert not is_table(tmp_path / name), name
