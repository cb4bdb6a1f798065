"""States and rates from a free-energy surface over two torsions. Writes sqra_surface.png."""

import matplotlib.pyplot as plt
import numpy as np

import openmm_ksmsm as ks
from openmm_ksmsm.applications import sqra_from_free_energy

angles, width = np.linspace(-np.pi, np.pi, 120, endpoint=False, retstep=True)
phi, psi = np.meshgrid(angles, angles, indexing="ij")
wells = [(-1.4, 2.8, 24), (-1.3, -0.6, 22), (1.2, 0.7, 19)]  # phi, psi, depth in kJ/mol
energy = -sum(depth * np.exp(2.5 * (np.cos(phi - a) + np.cos(psi - b) - 2)) for a, b, depth in wells)

rates = sqra_from_free_energy(energy, 300, spacing=width, diffusion=0.2, periodic=True)  # rad²/ps
macro = ks.pcca(rates, generator=True)
print(macro)
print("Mean first-passage times (ps):", macro.mfpt.round(), sep="\n")

figure, panels = plt.subplots(1, 1 + macro.n_states, figsize=(12, 3.3), sharey=True, layout="constrained")
x, y = np.degrees([phi, psi])
figure.colorbar(panels[0].contourf(x, y, energy - energy.min(), 12), label="free energy (kJ/mol)")
panels[0].set(xlabel="phi (°)", ylabel="psi (°)")
for state, axes in enumerate(panels[1:]):
    image = axes.pcolormesh(
        x, y, macro.memberships[:, state].reshape(phi.shape), cmap="Blues", vmin=0, vmax=1
    )
    population, exit_rate = macro.stationary_distribution[state], macro.exit_rates[state]
    axes.set(xlabel="phi (°)", title=f"{population:.0%}, left at {1e3 * exit_rate:.2g} /ns")
figure.colorbar(image, label="membership")
figure.savefig("sqra_surface.png", dpi=120)
