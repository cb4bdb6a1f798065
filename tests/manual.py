"""Running the code that the documentation shows."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def read_page(page):
    return (ROOT / page).read_text("utf-8")


def run_snippets(page, names=None, edit=str):
    """Run a page's Python blocks in order, each changed by `edit`, and return the names they define."""
    names = {} if names is None else names
    for code in re.findall(r"```python\n(.*?)```", read_page(page), re.DOTALL):
        exec(edit(code), names)
    return names
