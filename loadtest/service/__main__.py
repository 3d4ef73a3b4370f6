from loadtest.pages import DOCS, regenerate
from loadtest.service import edit_latency, faults, fuzz, large, overload, soak

SECTIONS = {
    "faults": faults.faults,
    "recovery": faults.recovery,
    "editing": edit_latency.editing,
    "overload": overload.overload,
    "soak": soak.soak,
    "large": large.large,
    "fuzz": fuzz.fuzz,
}

if __name__ == "__main__":
    regenerate(DOCS / "reliability.md", SECTIONS)
