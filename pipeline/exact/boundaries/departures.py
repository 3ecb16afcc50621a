"""The law of a stay under a boundary, as the lattice and the staged walk both find it."""

from typing import NamedTuple

from pipeline.priors.base import Floats


class Departures(NamedTuple):
    """A finite law that stands for the stay's: amounts that leave, at their mean pulls, by row and total."""

    pulls: Floats
    amounts: Floats
