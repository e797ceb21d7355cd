"""The model bundle: networks, labels and thresholds that are versioned together."""
