"""The fusion penalty's graph of tasks, and the forces on its pairs."""
