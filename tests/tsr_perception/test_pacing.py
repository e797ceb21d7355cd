from tsr_perception.inputs.pacing import Pacer


def test_items_keep_their_gaps_are_not_hurried_after_and_skip_a_cut():
    pacer = Pacer(rate=2, longest_pause_s=5)
    stamps_and_times = [(10, 0), (11, 0.25), (12, 3), (13, 3), (99, 3.5), (0, 3.5), (1, 3.5)]
    assert [pacer.wait_s(*item) for item in stamps_and_times] == [0, 0.25, 0, 0.5, 0, 0, 0.5]
