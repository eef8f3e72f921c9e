"""Needs ranked against responses: BRGI, CISN and the decision map."""
