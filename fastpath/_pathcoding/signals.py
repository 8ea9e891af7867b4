from fastpath._pathcoding.dag.signals import Signals, read_signals  # noqa: F401
