"""The exceptions that users see."""


class InputError(ValueError):
    """An argument or file is invalid. The message names the parameter and the cause.

    It is a subclass of `ValueError`. The command line prints its message and exits with status 2.

    Examples
    --------
    >>> try:
    ...     pb.trajectory(pb.catalog.henon(), 0)
    ... except pb.InputError as error:
    ...     print(error)
    steps must be at least 1, not 0
    """


class DivergenceError(InputError):
    """A system's state became non-finite or exceeded the divergence limit.

    It is a subclass of `InputError`: the parameters, input or initial state are the cause.

    Examples
    --------
    >>> try:
    ...     pb.trajectory(pb.catalog.henon(), 100, x0=[10.0, 10.0])
    ... except pb.DivergenceError:
    ...     print("diverged")
    diverged
    """
