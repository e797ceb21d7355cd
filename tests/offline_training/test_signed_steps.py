import pytest
from hypothesis import given
from hypothesis import strategies as st

torch = pytest.importorskip("torch")

from offline_training.attacks import pgd


@given(st.integers(0, 999), st.integers(1, 4), st.integers(1, 3))
def test_training_attacks_climb_and_keep_to_their_bounds(seed, stickered, steps):
    torch.manual_seed(seed)
    windows, weights = torch.rand(2, 5, 3, 36, 36)
    bounds, start = pgd.training_bounds(windows, stickered, 1)
    found = pgd.ascend(start, bounds, lambda x: x * (weights - 0.5), steps)
    assert ((found - start) * (weights - 0.5)).sum((1, 2, 3)).min() > 0
    assert torch.equal(found, found.clamp(bounds.low, bounds.high).clamp(0, 1))
    is_changed = (found != windows).any(1)[:stickered]
    assert is_changed.sum((1, 2)).max() <= 0.1 * pgd.typical_face(windows).area_px[0] + 1
    assert (found - windows)[stickered:].abs().max() <= pgd.STRONGEST * 0.3
