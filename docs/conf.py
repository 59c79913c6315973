"""Sphinx's settings. From the repository's root: sphinx-build -W -c docs . build/manual"""

project = "pseudocount-jax"
root_doc = "docs/index"
include_patterns = ["docs/**", "README.md", "CHANGELOG.md"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 3
myst_enable_extensions = ["html_image"]
default_role = "code"
autodoc_typehints = "none"
autodoc_preserve_defaults = True
autodoc_default_options = {"members": True, "show-inheritance": True}
napoleon_use_ivar = True
