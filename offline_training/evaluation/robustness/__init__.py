"""Robustness evaluation: the experiments of `sign-lab attack`, and its report."""
