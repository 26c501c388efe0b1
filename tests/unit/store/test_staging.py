import pytest

from piano2pop.errors import InputError
from piano2pop.store.staging import STAGING_NAME, stage_directory, validate_empty_directory


def list_names(directory):
    return sorted(path.name for path in directory.iterdir())


def test_directory_is_filled_in_place_as_a_mount_point_requires(tmp_path):
    (tmp_path / "lost+found").mkdir()
    inode = tmp_path.stat().st_ino
    with stage_directory(tmp_path, "data") as staging_directory:
        assert staging_directory.is_relative_to(tmp_path)
        (staging_directory / "data").write_text("content")
    assert (tmp_path.stat().st_ino, list_names(tmp_path)) == (inode, ["data", "lost+found"])


def test_files_of_a_killed_process_are_removed(tmp_path):
    (tmp_path / STAGING_NAME / "files").mkdir(parents=True)
    (tmp_path / STAGING_NAME / "files" / "stale").touch()
    validate_empty_directory(tmp_path)
    with stage_directory(tmp_path, "data") as staging_directory:
        (staging_directory / "data").touch()
    assert list_names(tmp_path) == ["data"]


def test_second_writer_is_refused(tmp_path):
    with stage_directory(tmp_path, "data") as staging_directory:
        (staging_directory / "data").touch()
        with pytest.raises(InputError, match="Another process"), stage_directory(tmp_path, "data"):
            pass
    assert list_names(tmp_path) == ["data"]


def test_file_created_during_staging_is_not_overwritten(tmp_path):
    with pytest.raises(InputError, match="not an empty folder"), stage_directory(tmp_path, "data") as staging_directory:
        (staging_directory / "data").write_text("staged")
        (tmp_path / "data").write_text("the user's")
    assert (tmp_path / "data").read_text() == "the user's"
