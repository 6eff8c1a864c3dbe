"""Objects that cannot change after construction, so that no cached value goes stale."""

import inspect
from abc import ABCMeta
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

_CSR_BUFFERS = ("data", "indices", "indptr")


class _FreezingMeta(ABCMeta):
    """Freezes an instance when its outermost `__init__` returns."""

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        instance = super().__call__(*args, **kwargs)
        instance._freeze_attributes()
        return instance

    @property
    def __signature__(cls) -> inspect.Signature:
        # Otherwise `inspect` would report the signature of `__call__`.
        signature = inspect.signature(cls.__init__)  # type: ignore[misc]
        return signature.replace(parameters=list(signature.parameters.values())[1:])


class Immutable(metaclass=_FreezingMeta):
    """Attributes are assigned once, in `__init__`; public arrays then become read-only copies.

    Copies and unpickled instances are sealed in the same way.
    """

    @cached_property
    def _is_initialised(self) -> bool:
        """Set by `_freeze_attributes`. A sweep's fingerprint ignores cached properties."""
        return False

    def _freeze_attributes(self) -> None:
        state = vars(self)
        if self._has_frozen_arrays():
            state |= {name: freeze_arrays(value) for name, value in state.items() if name[0] != "_"}
        state["_is_initialised"] = True

    def _has_frozen_arrays(self) -> bool:
        return True

    def _is_user_defined(self) -> bool:
        return not type(self).__module__.startswith("pullback.")

    def _is_assignable(self, name: str) -> bool:
        if name in vars(self) or isinstance(getattr(type(self), name, None), cached_property):
            return False
        if not self._is_initialised:
            return True
        # A user's subclass may initialise a private attribute lazily.
        return self._is_user_defined() and name[0] == "_" and getattr(self, name, None) is None

    def __setattr__(self, name: str, value: Any) -> None:
        if not self._is_assignable(name):
            kind = type(self).__name__
            raise AttributeError(f"{kind} is immutable: create a new instance to change {name}")
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"{type(self).__name__} is immutable: cannot delete {name}")

    def __setstate__(self, state: Any) -> None:
        attributes, slots = state if isinstance(state, tuple) else (state, {})
        vars(self).update(attributes or {})
        for name, value in slots.items():
            object.__setattr__(self, name, value)
        self._freeze_attributes()


class _ReadOnlyCSR(sparse.csr_array):
    """SciPy inserts entries by replacing the buffers, which their read-only flag cannot stop."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        # SciPy builds every result as `type(self)(...)`, and results are ordinary arrays.
        return sparse.csr_array(*args, **kwargs)

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in (*_CSR_BUFFERS, "_shape"):
            super().__setattr__(name, value)
        elif not np.array_equal(value, getattr(self, name)):  # `check_format` rebinds them.
            raise ValueError(f"the sparse matrix is read-only: copy it to change {name}")

    def __reduce__(self) -> tuple[Any, ...]:
        return sparse.csr_array, ((self.data, self.indices, self.indptr), self.shape)


def freeze_arrays(value: Any) -> Any:
    """Return a read-only copy of an array, a CSR array or a tuple of them; else `value` itself."""
    if type(value) is tuple:
        return tuple(map(freeze_arrays, value))
    if type(value) is sparse.csr_array:
        matrix = value.copy()
        matrix.sum_duplicates()  # SciPy would otherwise do this later, in place.
        vars(matrix).update({name: freeze_arrays(getattr(matrix, name)) for name in _CSR_BUFFERS})
        matrix.__class__ = _ReadOnlyCSR
        return matrix
    if type(value) is not np.ndarray or value.dtype.hasobject or _is_frozen(value):
        return value
    # NumPy refuses to set the writeable flag of an array that is backed by bytes.
    return np.ndarray(value.shape, value.dtype, value.tobytes())


def _is_frozen(array: np.ndarray) -> bool:
    owner: Any = array
    while isinstance(owner, np.ndarray):
        if owner.flags.writeable:  # An unpickled array can be both writeable and backed by bytes.
            return False
        owner = owner.base
    return isinstance(owner, bytes)
