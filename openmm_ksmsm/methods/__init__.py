"""The two ways from a series to a `Model`: `automatic`, the default, and `published`."""
