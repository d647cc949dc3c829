"""Decides which calls `jit` inlines.

`sideeffect.advisor.training` logs those decisions and takes them from a model. It is not
imported here, so that only its users pay for it.
"""

from sideeffect.advisor.protocol import Advice, Advisor, CallSite, Decision, HeuristicAdvisor

__all__ = ["Advice", "Advisor", "CallSite", "Decision", "HeuristicAdvisor"]
