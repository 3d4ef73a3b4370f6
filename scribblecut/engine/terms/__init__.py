"""The parts of the papers' energy: colour costs and edge weights."""
