"""The per-frame stages before the guard: detection, cropping and classification."""
