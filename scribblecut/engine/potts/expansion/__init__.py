"""Alpha expansion on the energy of Nieuwenhuis et al., their section 3.1."""

from functools import partial

from scribblecut.engine.potts.expansion.moves import minimise
from scribblecut.engine.potts.segment import segment_potts

segment = partial(segment_potts, minimise)
