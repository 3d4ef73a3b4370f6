"""Arrays in, arrays out: costs, edge weights, solvers and back ends."""
