"""The manual's examples run, and its links lead somewhere. Blocks marked `py` need the reader's own files."""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def example_commands(page):
    """Those that name the example, and so need no other file."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [line for line in lines if re.match(r"gprf (?!watch|serve).*(examples/|out/scene)", line)]


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "python") or example_commands(p)], ids=lambda page: page.name
)
def test_the_examples_run(page, tmp_path, monkeypatch, gprf_command):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    for command in example_commands(page):
        fewer = ("--examples", 4, "--tested", 80) if command.startswith("gprf evaluate") else ()
        code, _, said = gprf_command(*shlex.split(command, comments=True)[1:], *fewer)
        assert code == 0, (command, said)
    exec(compile("\n".join(blocks(page, "python")), page.name, "exec"), {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (file or page.name)
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
