"""Each network's batches and loss."""
