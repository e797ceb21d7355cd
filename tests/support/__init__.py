"""Shared by the tests: pictures, stand-ins and checks."""
