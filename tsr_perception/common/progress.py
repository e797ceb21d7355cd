"""Progress bars, which are drawn only where stderr is a terminal."""

from functools import partial

from tqdm import tqdm

progress_bar = partial(tqdm, disable=None)
