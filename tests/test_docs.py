"""The docs' examples and the notebooks run, and the API page is current."""

import re
import runpy
from pathlib import Path

import nbclient
import nbformat
import pytest
from helpers import chain

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = {
    page.name: blocks
    for page in PAGES
    if (blocks := re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("page", EXAMPLES)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    genes = ["GAL1", "GAL7", "GAL10", "GCY1", "GAL2", "PCL10"]
    chain(40, 6).set_axis(genes, axis=1).to_csv("expression.csv", index_label="sample")
    namespace = {}
    for block in EXAMPLES[page]:
        exec(block, namespace)
    assert "bc" in namespace


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_api_page_is_current():
    built = runpy.run_path(str(ROOT / "docs/build_api.py"))["reference"]()
    assert built == (ROOT / "docs/api.md").read_text(encoding="utf-8"), "Run make api."


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_notebooks_run_and_are_stored_small_with_their_figures(path, tmp_path):
    assert path.stat().st_size < 600_000 and "image/png" in path.read_text(encoding="utf-8")
    nbclient.execute(nbformat.read(path, as_version=4), cwd=tmp_path, timeout=600)
