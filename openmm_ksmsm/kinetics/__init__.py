"""From states to timescales, rates, intervals and rebinding."""
