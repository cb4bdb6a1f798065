"""Templates of the report and the live page."""
