"""The run_examples in the docs, and the notebooks."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import darl_jax as darl
from darl_jax import cli
from darl_jax.config.settings import CPU_DEFAULTS
from darl_jax.terrain.terrain_file import load_terrains

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))


def list_code_blocks(language):
    found = ((page, re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)) for page in PAGES)
    return [pytest.param(code, id=f"{page.stem}-{n}") for page, codes in found for n, code in enumerate(codes)]


@pytest.mark.parametrize("code", list_code_blocks("python"))
def test_python_examples_run(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("darl_jax.config.settings.CPU_DEFAULTS", CPU_DEFAULTS | {"num_envs": 8, "steps": 192})
    exec(code, {})


@pytest.mark.parametrize("text", list_code_blocks("toml"))
def test_toml_examples_load(text, tmp_path):
    (file := tmp_path / "example.toml").write_text(text)
    assert load_terrains(file) if "[[obstacle]]" in text else darl.Config.from_file(file) != darl.Config()


@pytest.mark.parametrize("script", list_code_blocks("sh"))
def test_commands_parse(script):
    for line in re.findall(r"^darl (.*)", script.replace("\\\n", ""), re.MULTILINE):
        assert cli.parse_command(shlex.split(line, comments=True)).execute


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    assert all((page.parent / link).exists() for link in re.findall(r"\]\(([^):#]+)[)#]", page.read_text()))


@pytest.mark.parametrize("name", ["results", "task"])
def test_generated_tables_are_current(name):
    fill_tables, page = runpy.run_path(ROOT / "experiments/tables.py")["fill_tables"], ROOT / f"docs/{name}.md"
    text = page.read_text()
    assert fill_tables(text) == text
    edited = text.replace("-->\n\n|", "-->\n\n| 1")
    assert edited != text and fill_tables(edited) == text


def test_the_summary_agrees_with_the_result_files(tmp_path):
    results = ROOT / "experiments/results"
    for path in results.glob("*-seed*.json"):
        shutil.copy(path, tmp_path)
    darl.compare(tmp_path)
    for name in ("summary.json", "tables.md"):
        assert (tmp_path / name).read_text() == (results / name).read_text()


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebooks_run_at_a_small_budget(path, tmp_path):
    notebook = nbformat.read(path, 4)
    for cell in notebook.cells:
        if "parameters" in cell.metadata.get("tags", []):
            cell.source += "\nSTEPS, NUM_ENVS, ELITES = 400, 8, 1"
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": tmp_path}}).execute()
    assert any("image/png" in output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", []))
