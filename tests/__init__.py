import os

# Before NumPy and torch load: their threads wait by spinning, and all but hang beside a busy core.
os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
