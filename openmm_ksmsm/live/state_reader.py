"""Reading a few atoms of an OpenMM State, at a cost that does not grow with the solvent.

OpenMM's Python interface copies every position first, which for 25,000 atoms costs more than all the rest
of a report. Its C interface shows them where they are.
"""

import ctypes
from functools import cache
from typing import Any

import numpy as np
import openmm
from numpy.typing import NDArray
from openmm import _openmm, unit


class StateReader:
    """Reads the States of a system of `n_atoms` atoms. Lengths are in nm."""

    def __init__(self, n_atoms: int) -> None:
        self._n_atoms = n_atoms
        self._library = _c_interface()
        self._array: Any = ctypes.c_double * (3 * n_atoms)
        self._box = np.empty((3, 3))
        self._vectors = [ctypes.c_void_p(row.ctypes.data) for row in self._box]

    def read(self, state: Any, box: NDArray[np.float64] | None) -> NDArray[np.float64]:
        """Return all positions, valid only while `state` exists; fill the (3, 3) array `box`, if given."""
        library = self._library
        # C does not check its arguments, so everything that it relies on is checked here.
        if library and type(state) is openmm.State and state.getDataTypes() & openmm.State.Positions:
            address = int(state.this)
            positions = library.OpenMM_State_getPositions(address)
            if library.OpenMM_Vec3Array_getSize(positions) == self._n_atoms:
                if box is not None:
                    library.OpenMM_State_getPeriodicBoxVectors(address, *self._vectors)
                    box[:] = self._box
                first = library.OpenMM_Vec3Array_get(positions, 0)
                return np.ndarray((self._n_atoms, 3), float, self._array.from_address(first))
        if box is not None:
            box[:] = state.getPeriodicBoxVectors(asNumpy=True).value_in_unit(unit.nanometer)
        return state.getPositions(asNumpy=True).value_in_unit(unit.nanometer).reshape(self._n_atoms, 3)


@cache
def _c_interface() -> Any:
    """The functions of OpenMMCWrapper.h, or None in a build of OpenMM that does not show them."""
    pointer, integer = ctypes.c_void_p, ctypes.c_int
    signatures = {
        "OpenMM_State_getPositions": (pointer, [pointer]),
        "OpenMM_State_getPeriodicBoxVectors": (None, [pointer] * 4),
        "OpenMM_Vec3Array_getSize": (integer, [pointer]),
        "OpenMM_Vec3Array_get": (pointer, [pointer, integer]),
    }
    try:
        # Through the extension module, so that this is the very library that made the State.
        library = ctypes.PyDLL(_openmm.__file__)
        for name, (result, arguments) in signatures.items():
            function = getattr(library, name)
            function.restype, function.argtypes = result, arguments
    except (OSError, AttributeError):
        return None
    return library
