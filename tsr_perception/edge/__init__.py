"""Edge offloading: a second opinion from a stronger model, over gRPC."""
