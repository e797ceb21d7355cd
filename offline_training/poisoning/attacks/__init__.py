"""Poisoning attacks, to test the audit and the mitigation with."""
