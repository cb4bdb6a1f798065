"""Three lobes of density move round a ring, as in a pericyclic reaction. Writes coherent_lobes.png."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import to_rgb

from openmm_ksmsm.applications import coherent_sets

angle, times = np.arange(0, 360, 3), np.linspace(0, 60, 41)  # degrees, fs
shift = 120 * np.sin(np.pi * times / 120)[:, None] ** 2
lobes = np.array([np.exp(12 * (np.cos(np.radians(angle - start - shift)) - 1)) for start in (60, 180, 300)])
density = lobes.sum(axis=0)

sets = coherent_sets(density, times=times, periodic=True)
shares = np.einsum("ltx,txs->lts", lobes / lobes.sum(axis=2, keepdims=True), sets.memberships)
print(sets)
print("The least share that each lobe has in its own set:", shares.min(axis=1).max(axis=1).round(3))

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.6), sharey=True, layout="constrained")
figure.colorbar(left.pcolormesh(angle, times, density, cmap="Greys"), label="density")
right.pcolormesh(angle, times, np.clip(sets.memberships @ [to_rgb(f"C{index}") for index in range(3)], 0, 1))
right.contour(angle, times, density, [0.3], colors="white")
left.set(xlabel="angle (°)", ylabel="time (fs)", title="Input")
right.set(xlabel="angle (°)", title="Coherent sets, with the lobes outlined")
figure.savefig("coherent_lobes.png", dpi=120)
