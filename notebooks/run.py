"""Run the notebooks in place, so that they show their figures on a git host."""

import sys
from pathlib import Path

import nbclient
import nbformat

if __name__ == "__main__":
    for path in map(Path, sys.argv[1:] or sorted(Path(__file__).parent.glob("*.ipynb"))):
        notebook = nbformat.read(path, as_version=4)
        nbclient.execute(notebook, cwd=path.parent, timeout=900, record_timing=False)
        for cell in notebook.cells:
            if "outputs" in cell:  # Warnings hold the paths of this machine.
                cell.outputs = [x for x in cell.outputs if x.get("name") != "stderr"]
        nbformat.write(notebook, path)
