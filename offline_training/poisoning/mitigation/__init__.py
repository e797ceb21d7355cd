"""Mitigation: training well on data that may be poisoned."""
