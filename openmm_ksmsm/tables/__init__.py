"""Time series from tables: .npy, CSV and TSV, PLUMED's COLVAR and GROMACS's xvg."""

from .reading import Tables, is_table, read_tables

__all__ = ["Tables", "is_table", "read_tables"]
