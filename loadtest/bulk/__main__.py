from loadtest.bulk import beside, many, throughput
from loadtest.pages import DOCS, regenerate

SECTIONS = {"throughput": throughput.throughput, "many": many.many, "beside": beside.beside}

if __name__ == "__main__":
    regenerate(DOCS / "bulk.md", SECTIONS)
