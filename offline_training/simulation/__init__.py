"""The drive simulator behind `sign-lab simulate`. It does not import torch."""
