from loadtest import expansion, mean_shift
from loadtest.pages import DOCS, regenerate
from loadtest.papers import growth, nieuwenhuis, pictures, proximal
from training.cases import load_cases

SECTIONS = {
    "table-2": nieuwenhuis.table_2,
    "figure-4": nieuwenhuis.figure_4,
    "table-3": nieuwenhuis.table_3,
    "grid-bias": lambda data: pictures.grid_bias(),
    "table-1": lambda data: mean_shift.table_1([c for c in load_cases(data / "gulshan") if c.box]),
    "gco": lambda data: expansion.against_gco(load_cases(data / "graz", 12)),
    "pyproximal": lambda data: proximal.against_pyproximal(load_cases(data / "graz", 40)),
    "opencv": lambda data: mean_shift.against_opencv(load_cases(data / "graz", 4)),
    "growth": growth.growth,
}

if __name__ == "__main__":
    regenerate(DOCS / "papers.md", SECTIONS)
