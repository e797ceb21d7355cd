"""Data poisoning: attacks, the audit that detects them, and mitigation."""
