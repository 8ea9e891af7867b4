"""The joint model: tasks that fuse, and that share a few paths of features."""
