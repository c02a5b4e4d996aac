import os

from nova_ray.cascade.hooks import load_hooks

COUNTING = "seen = []\ndef after_plan(event):\n    seen.append(event)\n    return len(seen) * {}\n"


def test_a_run_keeps_the_variables_of_its_hooks_to_itself_until_the_file_is_edited(tmp_path):
    (file := tmp_path / "hooks.py").write_text(COUNTING.format(1))

    def call(run_id):
        return load_hooks(str(file), run_id)["after_plan"](None)

    assert [call("one"), call("one"), call("other"), call("one")] == [1, 2, 1, 3]
    file.write_text(COUNTING.format(10))
    os.utime(file, (1, 1))
    assert call("one") == 10
