"""The array type used in annotations. Docstrings give each array's shape and unit."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
