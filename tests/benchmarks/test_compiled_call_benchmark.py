from benchmarks import compiled_calls


def test_every_way_is_timed_and_checked(capsys):
    compiled_calls.main(["--sides", "8", "--callers", "2", "--rounds", "1"])
    header, _, row = capsys.readouterr().out.splitlines()[:3]
    assert all(way in header for way in compiled_calls.WAYS)
    assert row.startswith("8 ") and row.count("×") == 4
