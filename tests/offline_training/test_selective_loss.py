import pytest

torch = pytest.importorskip("torch")

from offline_training.training.selective_loss import selective_losses

# Two signs, then "none of these". The truth is the first.
RIGHT, UNSURE, WRONG, FORGED = [9.0, 0, 0], [0.0, 0, -9], [0.0, 4, 0], [0.0, 20, 0]


def losses(logits, clean, trustable=2):
    return selective_losses(logits, torch.zeros(len(logits), dtype=torch.long), clean, trustable)


def test_doubt_is_cheap_under_attack_and_dear_on_a_clean_sign():
    logits = torch.tensor([RIGHT, UNSURE, WRONG])
    clean, attacked = losses(logits, 3), losses(logits, 0)
    assert clean[0] < clean[1] < clean[2]
    assert attacked[0] < attacked[1] < attacked[2] / 5
    assert attacked[1] < clean[1] / 4


def test_a_perfect_forgery_teaches_less_than_a_near_win():
    logits = torch.tensor([WRONG, FORGED], requires_grad=True)
    losses(logits, 0).sum().backward()
    assert logits.grad[1, 1] < logits.grad[0, 1] / 3


def test_a_lone_class_is_never_taught_to_doubt_itself():
    logits = torch.tensor([[3.0, 0.0]], requires_grad=True)
    losses(logits, 0, trustable=1).sum().backward()
    assert logits.grad[0, 0] < 0
