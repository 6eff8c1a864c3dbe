"""The state Jacobians along an orbit, in any structured representation."""

from functools import cached_property

import numpy as np

from .._core.validation import Floats, Ints
from .._kernels.linalg.packed_matrix import pack_matrix, pad_rows
from .._kernels.recurrent.layers import LayerJacobians
from .._kernels.recurrent.tangent import Tangent, apply_jacobians, propagate_frame


class Jacobians:
    """The matrices J[n] = dg/dx at successive steps of an orbit.

    `from_stack` wraps dense matrices. For a structure with a cheaper product, such as a delay line
    or a stencil, subclass this and define `multiply_vectors`: the analyses need nothing else.

    Parameters
    ----------
    steps, states : int
        The number of matrices, and the size of each.

    Examples
    --------
    >>> jacobians = pb.Jacobians.from_stack(np.array([[[0.0, 1.0], [2.0, 0.0]]]))
    >>> jacobians.multiply_vectors(0, np.array([[1.0, 3.0]])).tolist()
    [[3.0, 2.0]]
    """

    def __init__(self, steps: int, states: int) -> None:
        self.steps, self.states = steps, states

    @staticmethod
    def from_stack(stack: Floats) -> Jacobians:
        """Wrap an array of shape (steps, states, states)."""
        transposed = np.require(stack.transpose(0, 2, 1), np.float64, ["C", "W"])
        empty, packed = np.empty((0, 0)), pack_matrix(np.empty((0, 0)))
        tangent = Tangent(transposed, 0.0, empty, packed, packed, empty, packed)
        return CompiledJacobians(tangent, *stack.shape[:2])

    def multiply_vectors(self, step: int, vectors: Floats) -> Floats:
        """Return J[step] @ v for each row v of `vectors`, with shape (count, states)."""
        raise NotImplementedError(
            f"{type(self).__name__} must define multiply_vectors(step, vectors)"
        )

    def dense(self) -> Floats:
        """Return the matrices as an array of shape (steps, states, states)."""
        products = [
            self.multiply_vectors(step, np.eye(self.states)).T for step in range(self.steps)
        ]
        return np.reshape(products, (self.steps, self.states, self.states))

    def propagate_frame(self, frame: Floats, batch_indices: Ints, log_growth: Floats) -> None:
        """Advance the orthonormal, zero-padded rows of `frame` in place, by the QR method.

        Step n adds its log |R_ii| to `log_growth[batch_indices[n]]`, unless that index is negative.
        """
        vectors = frame[:, : self.states]
        for step, batch_index in enumerate(batch_indices):
            vectors.T[:], r_factor = np.linalg.qr(self.multiply_vectors(step, vectors.copy()).T)
            if batch_index >= 0:
                with np.errstate(divide="ignore"):
                    log_growth[batch_index] += np.log(np.abs(r_factor.diagonal()))


class CompiledJacobians(Jacobians):
    """Jacobians in a representation that the tangent kernels multiply."""

    def __init__(self, tangent: Tangent | LayerJacobians, steps: int, states: int) -> None:
        self.tangent, self.steps, self.states = tangent, steps, states

    @cached_property
    def _matrices(self) -> Floats:
        return self.dense()

    def multiply_vectors(self, step: int, vectors: Floats) -> Floats:
        return vectors @ self._matrices[step].T

    def dense(self) -> Floats:
        if isinstance(self.tangent, Tangent) and len(self.tangent.stack):
            return self.tangent.stack.transpose(0, 2, 1).copy()
        products = np.zeros((self.steps, *(basis := pad_rows(np.eye(self.states))).shape))
        apply_jacobians(self.tangent, basis, products)
        return products[:, :, : self.states].transpose(0, 2, 1)

    def propagate_frame(self, frame: Floats, batch_indices: Ints, log_growth: Floats) -> None:
        propagate_frame(self.tangent, frame, self.states, batch_indices, log_growth)
