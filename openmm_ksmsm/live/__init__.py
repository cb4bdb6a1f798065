"""What happens while a simulation runs: recording it, estimating from it, and following it from outside."""

from .follower import Follower, history

__all__ = ["Follower", "history"]
