"""The ``Safe...`` base classes of the Table API."""

from pyflink.table.udf import ScalarFunction, TableFunction

from safeflink._lifecycle.function import Lifecycle


class SafeScalarFunction(Lifecycle, ScalarFunction):
    """A ``ScalarFunction`` whose resources are always closed."""


class SafeTableFunction(Lifecycle, TableFunction):
    """A ``TableFunction`` whose resources are always closed."""
