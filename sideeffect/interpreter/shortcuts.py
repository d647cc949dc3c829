"""Faster handlers for the commonest cases of a run that needs no guards."""
