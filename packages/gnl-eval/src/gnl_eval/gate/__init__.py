"""The merit gate: does a probe show that the graph helps?"""

from gnl_eval.gate.check import check_gate
from gnl_eval.gate.verdict import Verdict

__all__ = ["Verdict", "check_gate"]
