import pytest

from tsr_perception.common.progress import progress_bar


@pytest.mark.parametrize("is_terminal", [False, True])
def test_a_bar_is_drawn_only_on_a_terminal(capsys, monkeypatch, is_terminal):
    monkeypatch.setattr("sys.stderr.isatty", lambda: is_terminal)
    assert list(progress_bar(range(3))) == [0, 1, 2]
    assert bool(capsys.readouterr().err) == is_terminal
