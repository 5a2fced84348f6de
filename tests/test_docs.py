"""The docs' examples and the notebooks run, and the reference is whole."""

import inspect
import re
from pathlib import Path

import matplotlib.pyplot as plt
import nbformat
import pytest
from helpers import chain

import bayescorr as bc

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("[dn]*/*.md"))]
EXAMPLES = {
    page.name: blocks
    for page in PAGES
    if (blocks := re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("page", EXAMPLES)
def test_examples_run(page):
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


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_notebooks_run_and_are_stored_small_with_their_figures(path):
    assert path.stat().st_size < 600_000 and "image/png" in path.read_text(encoding="utf-8")
    namespace = {}
    with plt.rc_context():
        for cell in nbformat.read(path, as_version=4).cells:
            if cell.cell_type == "code":
                exec(cell.source, namespace)


@pytest.mark.parametrize("module", [bc, bc.models, bc.samplers, bc.diagnostics, bc.plots])
def test_every_public_function_has_its_parameters_and_an_example(module):
    members = (getattr(module, name) for name in module.__all__)
    for function in filter(inspect.isfunction, members):
        text = inspect.getdoc(function)
        described = " ".join(re.findall(r"^\S.*", text.partition("Parameters\n")[2], re.MULTILINE))
        absent = set(inspect.signature(function).parameters) - set(re.findall(r"\w+", described))
        assert not absent and "Examples\n" in text, function.__name__
        assert "Returns\n" in text or function is bc.save, function.__name__
