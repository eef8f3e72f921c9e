"""The manual's examples run. A `bash` block needs a download or minutes, and gets a dry run."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
import yaml
from nbclient import NotebookClient

from gnl.settings import resolve_diffusion, resolve_run, resolve_study
from gnl_data.screening.rules import Rules

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    *sorted(ROOT.glob("docs/**/*.md")),
    *sorted(ROOT.glob("packages/*/README.md")),
]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def pages_with(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=[str(p.relative_to(ROOT)) for p in pages])


def run(command, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    result = subprocess.run(
        command,
        cwd=folder,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stderr


@pages_with("python")
def test_python_examples(page, tmp_path):
    run([sys.executable, "-c", "\n".join(blocks(page, "python"))], tmp_path)


@pages_with("sh")
def test_shell_examples(page, tmp_path):
    run(["bash", "-ec", "\n".join(blocks(page, "sh"))], tmp_path)


@pages_with("yaml")
def test_config_examples(page):
    for content in map(yaml.safe_load, blocks(page, "yaml")):
        if content.keys() <= Rules.model_fields.keys():
            assert Rules.model_validate(content)
        else:
            resolve = resolve_study if "arms" in content else resolve_run
            assert resolve_diffusion(content, {}) or resolve(content, {})


def test_the_long_commands_pass_a_dry_run(command, tmp_path):
    text = "".join(block for page in PAGES for block in blocks(page, "bash")).replace("\\\n", " ")
    lines = re.findall(r"^(?:scripts/)?gnl (fit|probe run|study run) (.*)", text, re.MULTILINE)
    assert lines
    for _, flags in lines:
        flags = re.sub(r"--(jobs|scheduler|after) \S+", "", flags)
        command("dry-run", *shlex.split(flags, comments=True), cwd=tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_tutorial_runs(tmp_path):
    notebook = nbformat.read(ROOT / "docs/tutorial.ipynb", as_version=4)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    assert all(cell.execution_count for cell in notebook.cells if cell.cell_type == "code")
