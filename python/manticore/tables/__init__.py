"""Reading tables, as people save them."""

from manticore.tables.formats import read_columns, read_table
from manticore.tables.table import LoadedTable
from manticore.tables.values import Column

__all__ = ["Column", "LoadedTable", "read_columns", "read_table"]
