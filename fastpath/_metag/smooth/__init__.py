"""The smooth part of the objective: the tasks' losses, intercepts and curvature."""
