"""The posterior of one block of parameters, given the fields and the other blocks."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from manticore.arrays import Array
from manticore.terms import Block, Conditional, Contribution, FieldState, Term, Values


@dataclass(frozen=True)
class WithPrior:
    """A term's `Conditional` times its block's prior, as a function of the free rows alone."""

    of_term: Conditional
    block: Block

    def __call__(self, theta: Array, columns: Array) -> Array:
        """The log-posterior of each of `columns`, up to a constant."""
        whole = self.block.whole_columns(theta, columns)
        return np.asarray(self.of_term(whole, columns) + self.block.priors.log_prior(whole))

    def gradient(self, theta: Array) -> Array:
        """The derivatives by `theta`, which has every column."""
        whole = self.block.whole_columns(theta, slice(None))
        by_whole = self.of_term.gradient(whole) + self.block.priors.slopes(whole)
        return np.asarray(by_whole[self.block.is_free])

    def approximation(self) -> Conditional:
        """The same, with the term's own approximation."""
        return replace(self, of_term=self.of_term.approximation())


@dataclass(frozen=True)
class WholeTerm:
    """The `Conditional` of a term that offers none: it calls the term, once for each column.

    `values` has every row of the term's blocks, of which the one called `name` moves.
    """

    term: Term
    state: FieldState
    values: Values
    name: str

    def __call__(self, theta: Array, columns: Array) -> Array:
        """The term's value where each of `columns` in turn, and no other, takes its new values."""
        found = []
        for column, new in zip(columns, theta.T, strict=True):
            trial = self.term.blocks[self.name].as_columns(self.values[self.name]).copy()
            trial[:, column] = new
            found.append(self._at(trial).value)
        return np.array(found)

    def gradient(self, theta: Array) -> Array:
        """The derivatives by `theta`, which has every column."""
        return np.reshape(self._at(theta).by_blocks[self.name], theta.shape)

    def approximation(self) -> Conditional:
        """It has none that is cheaper."""
        return self

    def _at(self, theta: Array) -> Contribution:
        shaped = theta.reshape(self.values[self.name].shape)
        return self.term(self.state, {**self.values, self.name: shaped})
