"""Each of these checks its own results, and the times are not judged."""

import tensorops as to
from benchmarks import blocks, in_place


def test_blocks_and_updates_in_place(capsys):
    threads = to.get_num_threads()
    try:
        blocks.main(
            ["--blocks", "20", "--rounds", "1", "--dtype", "complex64", "-t", "1", "--no-gradient"]
        )
        in_place.main(["--qubits", "6", "--virtual", "5", "-t", "1"])
    finally:
        to.set_num_threads(threads)
    printed = capsys.readouterr().out
    assert "np.matmul" in printed and "gate on [0]" in printed
