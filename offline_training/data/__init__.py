"""Training data: data set readers, synthesis and augmentation, and the catalogue of signs."""
