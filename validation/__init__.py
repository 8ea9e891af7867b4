"""Checks of fastpath against the oracle. `python -m validation --help` lists the commands."""

from validation.verification.estimators import verify, verify_coef
from validation.verification.prox import verify_prox

__all__ = ["verify", "verify_coef", "verify_prox"]
