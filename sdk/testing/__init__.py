"""Proves that a kind's or an action's writes take effect once, whatever is lost around them.

The proof runs the real planner, engine and ledger, on a private Redis, against whatever service the
author's code calls. It makes real writes there, so point it at a sandbox.
"""

from .proof import Proof, prove_action, prove_kind
from .trouble import ProofFailed

__all__ = ["Proof", "ProofFailed", "prove_action", "prove_kind"]
