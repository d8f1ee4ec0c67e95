"""The quick run. `tests/run --bench` makes the long one."""

from tests.support.simulation import Simulation


def test_five_devices_agree_after_random_writes_and_faults_and_lose_nothing(tmp_path):
    with Simulation(tmp_path, seed=1) as simulation:
        simulation.run(250, faults=4)
        simulation.settle(120)
        simulation.check()
