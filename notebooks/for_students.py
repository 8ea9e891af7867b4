"""Write copies of the notebooks without the solutions of their exercises."""

import argparse
import re
from pathlib import Path

import nbformat

SOLUTION = re.compile(r"\s*<details>\s*<summary>Solution</summary>.*?</details>", re.DOTALL)


def write_copies(folder: Path) -> None:
    """Make `folder` and fill it. It must be new, so that nobody's work is overwritten."""
    folder.mkdir(parents=True)
    for path in sorted(Path(__file__).parent.glob("*.ipynb")):
        notebook, cells = nbformat.read(path, as_version=4), []
        for cell in notebook.cells:
            cell.source, n_solutions = SOLUTION.subn("", cell.source)
            cells += [cell, nbformat.v4.new_code_cell()] if n_solutions else [cell]
        notebook.cells = cells
        nbformat.write(notebook, folder / path.name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write them; it must not exist yet")
    try:
        write_copies(parser.parse_args().folder)
    except OSError as error:
        parser.error(f"{error.filename}: {error.strerror}. Name a new folder.")
