"""What a notebook displays, found by executing one."""

import nbformat
from nbclient import NotebookClient

CELLS = {
    "text/plain": "import gradfit; model = gradfit.fit([1, 2, 3, 4], [5, 7, 9, 12]); model.n_rows",
    "<table": "model",
    "image/png": "model.plot('cost')",
    "data:image/gif": "model.animate()",
    "<iframe": "model.report()",
}
ON_AXES = """
from matplotlib import pyplot
figure, (left, right) = pyplot.subplots(1, 2)
model.plot("fit", ax=left)
model.plot("path", ax=right);
"""


def test_a_notebook_shows_each_result_once(tmp_path):
    cells = [nbformat.v4.new_code_cell(source) for source in (*CELLS.values(), ON_AXES)]
    notebook = nbformat.v4.new_notebook(cells=cells)
    NotebookClient(notebook, timeout=120).execute(cwd=tmp_path)
    for cell, expected in zip(notebook.cells, (*CELLS, "image/png"), strict=True):
        (output,) = cell.outputs
        assert expected in output.data or expected in output.data["text/html"]
    assert list(tmp_path.iterdir()) == []
