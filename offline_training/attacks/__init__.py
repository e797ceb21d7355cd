"""Adversarial attacks, for adversarial training and for robustness evaluation."""
