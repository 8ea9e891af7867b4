"""The students' copies of the notebooks."""

import subprocess
import sys
from pathlib import Path

import nbformat

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"


def write_copies(folder):
    command = [sys.executable, NOTEBOOKS / "for_students.py", folder]
    return subprocess.run(command, capture_output=True, text=True)


def test_copies_lose_the_solutions_and_nothing_else(tmp_path):
    assert write_copies(tmp_path / "class").returncode == 0
    for path in NOTEBOOKS.glob("*.ipynb"):
        expected = []
        for cell in nbformat.read(path, 4).cells:
            question, is_exercise, _ = cell.source.partition("\n\n<details>")
            expected += [question, ""] if is_exercise else [question]
        copy = nbformat.read(tmp_path / "class" / path.name, 4)
        nbformat.validate(copy)
        assert "" in expected
        assert [cell.source for cell in copy.cells] == expected
        assert "Solution" not in "".join(expected)


def test_a_folder_that_exists_is_left_alone(tmp_path):
    work = tmp_path / "01-problem-three.ipynb"
    work.write_text("my answers")
    result = write_copies(tmp_path)
    assert result.returncode == 2
    assert "Name a new folder" in result.stderr
    assert work.read_text() == "my answers"
