"""Unmix noisy spectra of A -> B -> C, in which B is never pure. Writes sequential_spectroscopy.png."""

import matplotlib.pyplot as plt
import numpy as np
from scipy.linalg import expm

from openmm_ksmsm.applications import unmix

times, wavelengths = np.linspace(0, 12, 120), np.linspace(400, 700, 150)  # s, nm
rate_matrix = np.array([[-1.0, 1.0, 0], [0, -0.4, 0.4], [0, 0, 0]])
concentrations = expm(rate_matrix * times[:, None, None])[:, 0]
pure = np.exp(-(((wavelengths - np.array([[490], [550], [610]])) / 40) ** 2))
data = concentrations @ pure + np.random.default_rng(0).normal(0, 0.02, (120, 150))

result = unmix(data, times=times)
print(result, *result.notes, sep="\n")

figure, (left, middle, right) = plt.subplots(1, 3, figsize=(12, 3.6), layout="constrained")
left.semilogy(np.arange(1, 11), result.singular_values[:10], "o")
left.set(xlabel="index", ylabel="singular value of the centred data")
middle.plot(times, concentrations, color="0.8", linewidth=5, label=["true", None, None])
for index, name in enumerate("ABC"):
    middle.plot(times, result.concentrations[:, index], f"C{index}", label=None if index else "refined")
    middle.plot(
        times, result.pcca_concentrations[:, index], f"C{index}:", label=None if index else "plain PCCA+"
    )
    right.plot(wavelengths, result.spectra[index], label=name)
middle.set(xlabel="time (s)", ylabel="concentration")
right.set(xlabel="wavelength (nm)", ylabel="pure spectrum")
middle.legend()
right.legend()
figure.savefig("sequential_spectroscopy.png", dpi=120)
