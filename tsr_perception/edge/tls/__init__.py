"""Mutual TLS between vehicles and the edge."""
