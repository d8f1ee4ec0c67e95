from lored.runtime.clock import Backoff, Clock


def test_the_pause_doubles_up_to_its_limit_and_a_success_ends_it():
    backoff, pauses = Backoff(Clock(), 100, 500), []
    assert backoff.is_due
    for _ in range(5):
        backoff.failed()
        pauses.append(backoff.pause)
    assert (pauses, backoff.is_due) == ([100, 200, 400, 500, 500], False)
    backoff.reset()
    assert (backoff.pause, backoff.is_due, backoff.is_failing) == (100, True, False)
