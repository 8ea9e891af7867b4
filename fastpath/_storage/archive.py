"""The container: a ZIP file with one JSON manifest and the arrays that it refers to."""

import io
import json
import os
import shutil
import uuid
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import numpy as np

from fastpath._shared.checks import check_memory
from fastpath._shared.estimator import VERSION
from fastpath._storage.schema import FORMAT, MANIFEST, MODELS
from fastpath._storage.values import decode, encode

# What the readers of ZIP, JSON and NPY, and the constructors, raise when given damaged input.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write an estimator, a pipeline, a `DAG` or a `PathPenalty` to a file with no pickle.

    The file is replaced atomically: whatever happens, `path` holds either its old contents or the
    whole model. Every later version of the library can read it.

    Parameters
    ----------
    model : estimator, Pipeline, DAG or PathPenalty
        Any estimator of this library, fitted or not. A pipeline may also hold scikit-learn's usual
        imputers, scalers, encoders and `ColumnTransformer`.
    path : str or path-like
        Used as given; `.fastpath` is the usual suffix.

    Raises
    ------
    TypeError
        If part of the model is of a kind that only pickle could store. Nothing is written.
    OSError
        If `path` is a folder, a pipe or a device.

    Examples
    --------
    >>> import tempfile
    >>> from fastpath import DAG, load, save
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(DAG.grid(2, 3), f"{folder}/grid.fastpath")
    ...     load(f"{folder}/grid.fastpath")
    <DAG of 6 nodes and 7 arcs>
    """
    members = _members(model)
    if Path(path).exists() and not Path(path).is_file():
        raise OSError(f"{path} is a folder, a pipe or a device; save writes only regular files.")
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"path is in a folder that does not exist: {target.parent}.")
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            _write(file, members)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _members(model: Any) -> dict[str, bytes]:
    """Return the contents of the archive, having made sure that `load` can read them."""
    arrays: dict[str, Any] = {}
    node = encode(model, "model", arrays)
    if not isinstance(node, dict) or node["type"] not in MODELS:
        raise TypeError(
            "model must be one of fastpath's own estimators, a pipeline, a DAG or a PathPenalty, "
            f"got {type(model).__name__}."
        )
    _check_size(sum(array.nbytes for array in arrays.values()), "Saving and loading this model")
    manifest = {"format": FORMAT, "version": VERSION, "model": node}
    members = {MANIFEST: json.dumps(manifest, allow_nan=False).encode()}
    for name, array in arrays.items():
        if array.dtype.kind in "mM":  # An unpickled one has metadata, on which old NumPy trips.
            array = array.view(array.dtype.str)
        np.save(buffer := io.BytesIO(), array, allow_pickle=False)
        members[name] = buffer.getvalue()
    try:
        _read_model(json.loads(members[MANIFEST])["model"], members.__getitem__)
    except _DAMAGE as error:
        raise TypeError(f"model could not be loaded again, so it was not saved: {error}") from error
    return members


def _write(file: IO[bytes], members: dict[str, bytes]) -> None:
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in members.items():
            with archive.open(name, "w", force_zip64=True) as member:
                member.write(content)


def _check_size(n_bytes: int, what: str) -> None:
    check_memory(2.0 * n_bytes, what, "Use a smaller model")  # The bytes, and the arrays from them.


def load(path: str | os.PathLike[str]) -> Any:
    """Read what `save` wrote. No code from the file is run.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    estimator, Pipeline, DAG or PathPenalty
        With the parameters and fitted attributes that it had, so its predictions are identical.

    Raises
    ------
    ValueError
        If the file is truncated, damaged, of another kind, or from a newer version of the format.
    ImportError
        If the model holds objects of a library that is not installed, or members of an enum whose
        module has not been imported.
    """
    with Path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                _check_size(sum(each.file_size for each in archive.infolist()), f"Loading {path}")
                manifest = json.loads(archive.read(MANIFEST))
                if manifest["format"] != FORMAT:
                    raise ValueError("its manifest is of another format")
                if manifest["version"] <= VERSION:
                    return _read_model(manifest["model"], archive.read)
        except _DAMAGE as error:
            raise ValueError(
                f"{path} is truncated, damaged, or not a file that fastpath.save wrote "
                f"({type(error).__name__}: {error})."
            ) from error
    raise ValueError(
        f"{path} is in version {manifest['version']} of the file format, which is newer than this "
        f"library's version {VERSION}. Upgrade the library to read it."
    )


def _read_model(node: dict[str, Any], read: Callable[[str], bytes]) -> Any:
    if node["type"] not in MODELS:
        raise ValueError(f"it holds a {node['type']!r} and no model")
    # Reading a whole member first verifies its checksum.
    return decode(node, lambda name: np.load(io.BytesIO(read(name)), allow_pickle=False))
