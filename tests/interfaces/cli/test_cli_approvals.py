import pytest

from support.consent import deny_one_write, grow_by_hand

SHRINK = ("run", "resize-pool", "--cluster", "shop", "--pool", "default", "--size", 1, "--yes")


@pytest.fixture
def use_file(shell, tmp_path):
    def use(text):
        (path := tmp_path / "moorage.yaml").write_text(text)
        shell.world.restart(MOORAGE_CONFIG=str(path))
        shell._patch.setenv("MOORAGE_CONFIG", str(path))

    return use


def test_a_commands_file_binds_a_worker_that_has_none_until_it_is_loosened(shell, use_file):
    use_file("approvals: {required_for: [replace]}")
    shell(*SHRINK)
    [waiting] = shell.world.moorage.runs()
    assert waiting.state == "awaiting_approval"
    assert shell("cancel", waiting.id).code == 0

    use_file("approvals: {}")
    assert "drop: replace everywhere" in shell("approvals").out
    assert shell("approvals", "--loosen", typed="n\n").code == 2
    loosened = shell("approvals", "--loosen", typed="y\n")

    assert "ada via cli dropped replace everywhere" in loosened.out
    assert shell(*SHRINK).code == 0

    use_file("approvals: {required_for: [all]}")
    assert "Your file is stricter" in shell("approvals").out


def test_a_plan_that_changed_in_mid_run_says_what_a_resume_agrees_to(shell):
    deny_one_write(shell.world)
    shell(*SHRINK[:-2], 3, typed="y\n")
    grow_by_hand(shell.world, 6, "default")
    [failed] = shell.world.moorage.runs()

    paused = shell("resume", failed.id)

    assert paused.err.count("from 6 to 3 per zone") == 1
    assert f"`moorage resume {failed.id}` agrees to that" in paused.err


def test_loosening_needs_a_file(shell):
    refused = shell("approvals", "--loosen", "--yes")

    assert (refused.code, "Set MOORAGE_CONFIG" in refused.err) == (2, True)
