"""Sphinx's settings. The pages are plain Markdown, so that they also read in the repository."""

import re

from pipeline import __version__

project = "longrun-bandits"
release = __version__
extensions = ["myst_parser"]
exclude_patterns = ["_build"]
myst_heading_anchors = 3
smartquotes = False  # they would turn --help into a dash
html_theme = "furo"
html_title = project
html_show_copyright = False
html_show_sourcelink = False


def _add_navigation(app: object, page: str, source: list[str]) -> None:
    """Make the sidebar from the index's own sections, and the page that starts each row of their tables."""
    if page == "index":
        for section in source[0].split("\n## ")[1:]:
            caption, pages = section.splitlines()[0], re.findall(r"^\| \[.*?\]\((.*?)\.md\)", section, re.M)
            source[0] += "\n".join(["\n```{toctree}", ":hidden:", f":caption: {caption}", *pages, "```\n"])


def setup(app) -> None:  # noqa: ANN001
    app.connect("source-read", _add_navigation)
