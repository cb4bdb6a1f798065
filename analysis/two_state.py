"""The two-state model study of Ngo, Lin and Perez, with this package's default beside the recipe.

Writes two_state.png: the estimated timescale against lag, noise, window and number of clusters.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import peers
from known_systems import counted_timescales, hidden_chain

import openmm_ksmsm as ks

JUMP, WINDOW = 1e-4, 500
STYLES = {
    "hidden states": {"color": "black", "linewidth": 1},
    "EDMD, closed form": {"color": "#999999", "linestyle": "--"},
    "EDMD": {"color": "#D55E00", "marker": "x", "linestyle": ""},
    "k-means MSM, 2 clusters": {"color": "#CC79A7", "marker": "^", "markersize": 4},
    "published recipe": {"color": "#E69F00", "marker": "s", "markersize": 4},
    "our default": {"color": "#0072B2", "marker": "o", "markersize": 4},
}


def slowest(data, **options):
    return np.append(ks.KSEstimator(**options).fit(data).fetch_model().timescales, np.nan)[0]


def estimates(path, noise, sigma=0.5, lag=1, window=WINDOW, clusters=2, varied="sigma"):
    """Every method's timescale on one sample. Our default gets only the setting that is `varied`."""
    data, true = path - 0.5 + sigma * noise, counted_timescales([path])[0]
    given = {"lag": {"lagtime": lag}, "window": {"window": window}, "clusters": {"n_states": clusters}}
    found = {
        "hidden states": true,
        "published recipe": slowest(data, method="published", n_states=clusters, window=window, lagtime=lag),
        "our default": slowest(data, **given.get(varied, {})),
    }
    if varied in ("lag", "sigma"):
        signal_share = path.var() / (path.var() + sigma**2)
        found["EDMD, closed form"] = -lag / (np.log(signal_share) - lag / true)
        found["EDMD"] = slowest(data, method="published", n_states=1, window=window, lagtime=lag)
        labels = peers.discretised([data], False, lag, 1, n_clusters=2)
        found["k-means MSM, 2 clusters"] = peers.markov_timescales(labels, lag)[0]
    return found


def panel(ax, samples, title, label, varied, values, **fixed):
    rows = [
        [estimates(*sample, **fixed, **{varied: value}, varied=varied) for sample in samples]
        for value in values
    ]
    for name, style in STYLES.items():
        if name in rows[0][0]:
            ax.plot(
                values, [np.nanmedian([found[name] for found in row]) for row in rows], label=name, **style
            )
    ax.set(title=title, xlabel=label, ylabel="timescale (frames)")
    if varied != "clusters":
        ax.set_xscale("log")
    if varied in ("lag", "sigma"):
        ax.set_yscale("log")
    else:
        ax.set_ylim(bottom=0)


def main(out, seeds, frames):
    samples = []
    for rng in map(np.random.default_rng, range(seeds)):
        samples.append((hidden_chain(rng, [[0, JUMP], [JUMP, 0]], frames), rng.standard_normal(frames)))
    figure, axes = plt.subplots(2, 3, figsize=(12, 7), layout="constrained")
    good, poor, noise, window, clusters, legend = axes.flat
    lags = [1, 10, 100, 1000, 3000]
    panel(good, samples, "Good observable, σ = 0.1", "lag (frames)", "lag", lags, sigma=0.1)
    panel(poor, samples, "Poor observable, σ = 0.5", "lag (frames)", "lag", lags)
    panel(noise, samples, "Against noise, lag 1", "σ", "sigma", [0.1, 0.25, 0.5, 1, 2, 4])
    panel(
        window,
        samples,
        "Against the window, σ = 0.5",
        "window (frames)",
        "window",
        [100, 250, 500, 2000, 5000],
    )
    panel(
        clusters, samples, "Against the clusters, σ = 0.5", "clusters asked for", "clusters", [2, 3, 4, 5, 6]
    )
    clusters.set_xticks(range(2, 7))
    legend.axis("off")
    legend.legend(
        *good.get_legend_handles_labels(), loc="center", frameon=False, title=f"median of {seeds} samples"
    )
    out.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(out, dpi=90)
    print(f"Wrote {out}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "output" / "two_state.png")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--frames", type=int, default=500_000)
    main(**vars(parser.parse_args()))
