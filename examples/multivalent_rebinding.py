"""A ligand's off-rate and det S against valency and local concentration. Writes multivalent_rebinding.png."""

import matplotlib.pyplot as plt
import numpy as np

from openmm_ksmsm.applications import multivalent_binding, rebinding_scan

arm = {"k_on": 1e6, "k_off": 100.0, "concentration": 1e-6}  # 1/(M s), 1/s, M
trivalent = multivalent_binding(3, local_concentration=2e-3, **arm)
print(f"Three arms: off-rate {trivalent.off_rate:.3g} /s, det S = {trivalent.rebinding_determinant:.3f}")

valencies, local = [1, 2, 3, 4], np.geomspace(2e-4, 1e-1, 30)
scan = rebinding_scan(valencies, local, **arm)

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
for valency, off_rates, determinants in zip(
    valencies, scan.off_rates, scan.rebinding_determinants, strict=True
):
    left.loglog(1e3 * local, off_rates, label=f"valency {valency}")
    right.semilogx(1e3 * local, determinants)
left.set(xlabel="local concentration (mM)", ylabel="overall off-rate (1/s)")
right.set(xlabel="local concentration (mM)", ylabel="rebinding determinant, det S")
left.legend()
figure.savefig("multivalent_rebinding.png", dpi=120)
