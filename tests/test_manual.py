"""The manual's examples run, its links lead somewhere, and its generated pages are up to date."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from docs import generate

ROOT = Path(__file__).parent.parent
README, DOCS = ROOT / "README.md", ROOT / "docs"
PAGES = [README, DOCS / "index.md", DOCS / "glossary.md", *sorted(DOCS.glob("[a-z]*/*.md"))]
SLOW = {"guide/study.md", "guide/your-own.md", "guide/indices.md", "guide/results.md"}
# A block is a file if the text before it ends with that file's name and a colon.
BLOCK = re.compile(r"(?:`([\w/-]+\.\w+)`:\n\n)?^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# Run from a string, as in a notebook, so that workers cannot lean on a script.
RUNNER = "import pathlib, subprocess, sys\nexec(compile(sys.stdin.read(), 'example', 'exec'))"


def name(page):
    return page.relative_to(DOCS if DOCS in page.parents else ROOT).as_posix()


def steps(file, language, code):
    """Yield the Python that does what a block shows. `py` and `console` blocks need a cluster, or make."""
    if file:
        yield f"pathlib.Path({file!r}).parent.mkdir(parents=True, exist_ok=True)"
        yield f"pathlib.Path({file!r}).write_text({code!r}, encoding='utf-8')"
    elif language == "python":
        yield code
    elif language == "sh":
        for command in code.splitlines():
            planned = f"{command} dry_run=true" if "cluster=slurm" in command else command
            yield f"subprocess.run({planned!r}, shell=True, check=True)"


def program(page):
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    return "\n".join(step for block in blocks for step in steps(*block))


def links(page):
    """Return the file and the anchor of each link within the repository."""
    text = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text)
    return [((page.parent / file).resolve() if file else page, anchor) for file, anchor in found]


@pytest.mark.parametrize(
    "page",
    [pytest.param(page, marks=[pytest.mark.heavy] * (name(page) in SLOW)) for page in PAGES if program(page)],
    ids=name,
)
def test_examples_run(page, tmp_path):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        [sys.executable, "-c", RUNNER],
        input=program(page),
        cwd=tmp_path,
        env={**os.environ, "PATH": path, "MPLBACKEND": "agg"},
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr[-3000:]


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=name)
def test_links_lead_somewhere(page):
    for target, anchor in links(page):
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


@pytest.mark.parametrize("contents", [README, DOCS / "index.md"], ids=name)
def test_every_page_is_listed(contents):
    listed = {README, contents, *(target for target, _ in links(contents))}
    assert [name(page) for page in PAGES if page.resolve() not in listed] == []


def test_the_generated_reference_is_up_to_date():
    for path, text in generate.pages().items():
        assert path.read_text(encoding="utf-8") == text, f"{name(path)} is stale. Run make docs."
