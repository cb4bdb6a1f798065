from openmm_ksmsm import __version__ as release  # noqa: F401

project = "openmm_ksmsm"
author = copyright = "The openmm_ksmsm developers"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
html_theme = "furo"
html_title = project
myst_heading_anchors = 3
default_role = "code"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_use_ivar = True
# "(frames, features)" in a type describes a shape, and must not be taken for a link to an attribute.
suppress_warnings = ["ref.python"]
