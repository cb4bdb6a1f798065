"""Windows of a time series: their distributions, KS distances, clusters and exact boundaries."""

from .buffer import IntervalBuffer
from .clustering import cluster_windows, indicator_series
from .distances import Sketches, ks_distances

__all__ = ["IntervalBuffer", "Sketches", "cluster_windows", "indicator_series", "ks_distances"]
