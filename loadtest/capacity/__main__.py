from loadtest.capacity.ceiling import ceiling, real_solves
from loadtest.capacity.interfaces import interfaces
from loadtest.capacity.mixed import mixed
from loadtest.pages import DOCS, regenerate

sections = {"mixed": mixed, "ceiling": ceiling, "real": real_solves, "interfaces": interfaces}
regenerate(DOCS / "capacity.md", sections)
