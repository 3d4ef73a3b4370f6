"""The papers' solvers of the Potts partition, and the pyramid that they start from."""
