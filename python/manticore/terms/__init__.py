"""What the terms of a posterior are made of: fields, parameters, and blocks of those."""

from manticore.terms.blocks import Block, Values
from manticore.terms.parameter import Parameter
from manticore.terms.term import Conditional, Contribution, FieldState, Term
from manticore.terms.voxels import Interpolation

__all__ = [
    "Block",
    "Conditional",
    "Contribution",
    "FieldState",
    "Interpolation",
    "Parameter",
    "Term",
    "Values",
]
