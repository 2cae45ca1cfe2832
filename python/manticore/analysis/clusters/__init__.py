"""Haloes in simulated boxes, and the observed clusters that they stand for.

`haloes` finds and weighs haloes, and `abundance` counts them. `observed` holds a list of real
clusters. `counterparts` matches each of those to a halo in every resimulation, and `significance`
says how often as good a match would arise by chance.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
