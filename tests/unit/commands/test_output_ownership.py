import pytest

from piano2pop.commands.output import check_output, writing
from piano2pop.errors import InputError


def test_command_overwrites_only_its_own_output(tmp_path):
    output_path = tmp_path / "demo.wav"
    for content in ("first", "second"):
        with writing("arrange", output_path) as partial_path:
            partial_path.write_text(content)
    with pytest.raises(InputError, match="not as this command left it"):
        check_output("draw", output_path, [".wav"])
    assert output_path.read_text() == "second"
