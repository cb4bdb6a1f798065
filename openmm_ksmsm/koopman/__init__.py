"""Linear estimates of the Koopman operator from streaming, mergeable covariances."""

from .covariances import Covariances, LaggedCovariances
from .decomposition import KoopmanModel, edmd, implied_timescales, symmetric_modes, tica, vamp, whitener

__all__ = [
    "Covariances",
    "KoopmanModel",
    "LaggedCovariances",
    "edmd",
    "implied_timescales",
    "symmetric_modes",
    "tica",
    "vamp",
    "whitener",
]
