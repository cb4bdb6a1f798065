"""Apparent rates that drift during a titration, and the micro-rates behind them. Writes kinetic_itc.png."""

import matplotlib.pyplot as plt
import numpy as np

from openmm_ksmsm.applications import bind_then_rearrange, fit_rates

network = bind_then_rearrange()
truth = {"r12": 1e4, "r21": 0.3, "r23": 0.1, "r32": 0.02}  # 1/(M s), then 1/s
ligand = np.linspace(5e-6, 1e-4, 15)  # M, free, just after each injection
exact = network.apparent_rates(truth, ligand)

random = np.random.default_rng(1)
k_on, k_off = (rates * random.normal(1, 0.02, len(ligand)) for rates in (exact.k_on, exact.k_off))
fit = fit_rates(network, ligand, k_on, k_off, k_on_error=0.02 * k_on, k_off_error=0.02 * k_off)
print(fit.summary())

figure, panels = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
labels = (r"apparent $k_\mathrm{on}$ (1/(M s))", r"apparent $k_\mathrm{off}$ (1/s)")
for axes, data, fitted, label in zip(
    panels, (k_on, k_off), (fit.fitted.k_on, fit.fitted.k_off), labels, strict=True
):
    axes.errorbar(1e6 * ligand, data, 0.02 * data, fmt="o", label="simulated titration")
    axes.plot(1e6 * ligand, fitted, label="fitted network")
    axes.set(xlabel="free ligand (µM)", ylabel=label)
panels[0].legend()
figure.savefig("kinetic_itc.png", dpi=120)
