"""The Hessian of a loss in its scores, as an operator."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar

import numpy as np
from scipy import linalg, sparse

from fastpath._shared.arrays import Floats, Matrix

# Entries in one slice of a product, which Ctrl-C cannot interrupt.
DENSE_SLICE, SPARSE_SLICE = 1 << 21, 1 << 26
LEAST_WIDTH = 512  # Samples in a slice. With fewer, adding up the slices would cost the most.


class Curvature(ABC):
    """A positive semidefinite matrix H, which includes the sample weights."""

    diagonal: Floats  # In the shape of the scores.
    is_diagonal: ClassVar[bool] = False

    @abstractmethod
    def times(self, direction: Floats) -> Floats:
        """Return H times a change of the scores."""

    @abstractmethod
    def gram(self, blocks: list[Matrix]) -> Floats:
        """Return the Hessian in c, where output k has the scores `c[k] @ blocks[k]`."""

    @abstractmethod
    def root(self, blocks: list[Floats]) -> Floats:
        """Return R, with a column for each score, such that `R @ R.T` is `gram(blocks)`."""


class DiagonalCurvature(Curvature):
    """No score affects the gradient in another."""

    is_diagonal: ClassVar[bool] = True

    def __init__(self, diagonal: Floats) -> None:
        self.diagonal = diagonal

    def times(self, direction: Floats) -> Floats:
        return self.diagonal * direction

    def gram(self, blocks: list[Matrix]) -> Floats:
        size = sum(block.shape[0] for block in blocks)
        return _with_own_blocks(np.zeros((size, size)), blocks, self.diagonal)

    def root(self, blocks: list[Floats]) -> Floats:
        own = [block * root for block, root in zip(blocks, np.sqrt(self.diagonal), strict=True)]
        return own[0] if len(own) == 1 else linalg.block_diag(*own)


class SoftmaxCurvature(Curvature):
    """A sample with probabilities p has the Hessian `weight * (diag(p) - outer(p, p))`."""

    def __init__(self, probabilities: Floats, weights: Floats) -> None:
        self.probabilities, self.weights = probabilities, weights
        self.diagonal = weights * probabilities * (1 - probabilities)

    def times(self, direction: Floats) -> Floats:
        centred = direction - (self.probabilities * direction).sum(axis=0)
        return self.weights * self.probabilities * centred

    def gram(self, blocks: list[Matrix]) -> Floats:
        across = -row_products(blocks, list(np.sqrt(self.weights) * self.probabilities))
        return _with_own_blocks(across, blocks, self.diagonal)

    def root(self, blocks: list[Floats]) -> Floats:
        roots, outputs = np.sqrt(self.weights * self.probabilities), np.eye(len(blocks))
        rows = [
            np.tile(block, len(blocks)) * (roots * (output[:, None] - own)).ravel()
            for block, output, own in zip(blocks, outputs, self.probabilities, strict=True)
        ]
        return np.concatenate(rows)


def _with_own_blocks(gram: Floats, blocks: list[Matrix], diagonal: Floats) -> Floats:
    """Write each output's Hessian with itself into `gram`."""
    end = 0
    for block, root in zip(blocks, np.sqrt(diagonal), strict=True):
        start, end = end, end + block.shape[0]
        gram[start:end, start:end] = row_products([block], [root])
    return gram


def row_products(blocks: list[Matrix], scales: list[Floats]) -> Floats:
    """Return S @ S.T, where S stacks the blocks with their columns scaled."""
    is_sparse = sparse.issparse(blocks[0])
    stack: Callable[..., Matrix] = sparse.vstack if is_sparse else np.concatenate
    blocks = [sparse.csc_array(block) for block in blocks] if is_sparse else blocks
    size = sum(block.shape[0] for block in blocks)
    width = max(LEAST_WIDTH, (SPARSE_SLICE if is_sparse else DENSE_SLICE) // max(size, 1))
    total = None
    for start in range(0, len(scales[0]), width):
        part = slice(start, start + width)
        scaled = stack([b[:, part] * s[part] for b, s in zip(blocks, scales, strict=True)])
        product = (scaled @ scaled.T).toarray() if is_sparse else scaled @ scaled.T
        total = product if total is None else total + product
    return np.asarray(total)
