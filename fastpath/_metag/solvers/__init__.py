"""The solvers of problem (3) on one connected set of tasks, and their certificate."""
