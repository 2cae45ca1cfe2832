"""Conditions on a table's rows."""

import operator
import re
from dataclasses import dataclass

import numpy as np

from manticore.arrays import Array
from manticore.errors import InputError, require
from manticore.tables.table import LoadedTable
from manticore.tables.values import Column, number

_OPERATORS = {
    **dict.fromkeys(("==", "="), operator.eq),
    "!=": operator.ne,
    "<=": operator.le,
    ">=": operator.ge,
    "<": operator.lt,
    ">": operator.gt,
}
_CONDITION = re.compile(r"([^=!<>]+)(==|!=|<=|>=|=|<|>)([^=!<>]+)")


@dataclass(frozen=True)
class Filter:
    """A condition on one column, from text such as "ZoA == 0" or "type != star".

    A row with no value in that column does not pass.
    """

    text: str

    def __post_init__(self) -> None:
        require(
            _CONDITION.fullmatch(self.text),
            f'A filter is one column, one of {" ".join(_OPERATORS)} and one value, as in "flag == '
            f'0", not {self.text!r}.',
        )

    @property
    def column(self) -> Column:
        """The name of the column that is tested, or its number counted from 1."""
        name = self._parts[0]
        return int(name) if name.isdecimal() else name.strip("'\"")

    def passes(self, table: LoadedTable) -> Array:
        """Whether each row of `table` meets the condition. Text is compared in any letter case."""
        _, symbol, wanted = self._parts
        try:
            limit = number(wanted)
        except ValueError:
            if symbol not in ("==", "=", "!="):
                raise InputError(f"The filter {self.text!r} needs a number.") from None
            texts = np.char.lower(table.texts(self.column))
            return np.asarray(
                _OPERATORS[symbol](texts, wanted.strip("'\"").lower()) & (texts != "")
            )
        values = table.numbers(self.column)
        if table.is_single(self.column):
            limit = float(np.float32(limit))  # or a stored 0.1 would be above 0.1
        return np.asarray(_OPERATORS[symbol](values, limit) & ~np.isnan(values))

    @property
    def _parts(self) -> list[str]:
        return [part.strip() for part in _CONDITION.split(self.text)[1:4]]
