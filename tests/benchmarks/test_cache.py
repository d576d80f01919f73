from benchmarks.cache import digest


def test_changed_code_gets_another_folder_unless_it_is_left_out(tmp_path):
    (tmp_path / "rule").mkdir()
    seen = []
    for name, text in [("a.py", "x = 1"), ("a.py", "x = 2"), ("rule/b.py", "y = 1")]:
        (tmp_path / name).write_text(text)
        seen.append((digest(tmp_path), digest(tmp_path, ("rule/",))))
    whole, partial = zip(*seen, strict=True)
    assert len(set(whole)) == 3
    assert partial[0] != partial[1] == partial[2]
