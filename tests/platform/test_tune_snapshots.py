import json
import pickle
from contextlib import suppress

import pytest
from pyarrow.fs import LocalFileSystem

from qsteer.formats.atomic import write_bytes
from qsteer.platform import tune_snapshots
from qsteer.platform.tune_snapshots import SnapshotSyncer, is_restorable, roll_back

FIRST, SECOND = "2027-01-04_12-00-00", "2027-01-04_13-00-00"


def stage(folder, session, step):
    """Tune's files after so many steps."""
    write_bytes(folder / "trial/result.json", b"{}\n" * step)
    trials = json.dumps({"trial_data": [step] * step}).encode()
    write_bytes(folder / f"experiment_state-{session}.json", trials)
    write_bytes(folder / f"search_gen_state-{session}.json", pickle.dumps(step))
    write_bytes(folder / f"searcher-state-{session}.pkl", pickle.dumps(step))


def store(syncer, staging, stored):
    syncer.sync_up(str(staging), str(stored))
    syncer.wait()


def steps_in(folder):
    """Of the files that Tune would restore, the last of each kind by name."""
    trials = json.loads(max(folder.glob("experiment_state-*")).read_bytes())["trial_data"]
    others = (max(folder.glob(kind)) for kind in ("search_gen*", "searcher*"))
    return {*trials, *(pickle.loads(each.read_bytes()) for each in others)}


@pytest.mark.parametrize("sessions", [(FIRST, FIRST), (FIRST, SECOND), (SECOND, FIRST)])
@pytest.mark.parametrize("kill_after", range(6))
def test_a_kill_between_any_two_files_leaves_one_snapshot(
    tmp_path, monkeypatch, sessions, kill_after
):
    stored, written = tmp_path / "stored", []

    def write_until_killed(path, content):
        if len(written) == kill_after:
            raise OSError("killed")
        written.append(path)
        write_bytes(path, content)

    for step, session in enumerate(sessions, 1):
        stage(staging := tmp_path / str(step), session, step)
        with monkeypatch.context() as patch, suppress(OSError):
            if step == 2:
                patch.setattr(tune_snapshots, "write_bytes", write_until_killed)
            store(SnapshotSyncer(LocalFileSystem(), session, 60), staging, stored)
    assert roll_back(stored)
    (step,) = steps_in(stored)
    assert step == (2 if stored / "snapshot.zip" in written else 1)
    assert len((stored / "trial/result.json").read_bytes().splitlines()) >= step


def test_a_search_that_was_interrupted_before_its_first_trial_starts_over(tmp_path):
    write_bytes(tmp_path / "stored/tuner.pkl", pickle.dumps({}))
    stage(tmp_path / "staging", FIRST, 0)
    store(SnapshotSyncer(LocalFileSystem(), FIRST, 60), tmp_path / "staging", tmp_path / "stored")
    assert not is_restorable(tmp_path / "stored")


def test_a_users_links_and_an_earlier_search_in_the_folder_are_left_alone(tmp_path):
    staging, stored = tmp_path / "staging", tmp_path / "stored"
    stage(stored, FIRST, 1)
    stage(staging, SECOND, 2)
    (staging / "trial/latest").symlink_to("not-yet")
    (staging / "trial/itself").symlink_to(".")
    store(SnapshotSyncer(LocalFileSystem(), SECOND, 60), staging, stored)
    assert roll_back(stored) and steps_in(stored) == {2}
    assert [each.name for each in (stored / "trial").iterdir()] == ["result.json"]
    assert len(list(stored.glob(f"*{FIRST}*"))) == 3


def test_only_logs_that_changed_are_stored_again(tmp_path):
    staging, stored = tmp_path / "staging", tmp_path / "stored"
    syncer = SnapshotSyncer(LocalFileSystem(), FIRST, 60)
    write_bytes(staging / "ended/result.json", b"{}\n")
    stage(staging, FIRST, 1)
    store(syncer, staging, stored)
    (stored / "ended/result.json").unlink()
    stage(staging, FIRST, 2)
    store(syncer, staging, stored)
    assert {each.parent.name: each.read_text() for each in stored.glob("*/result.json")} == {
        "trial": "{}\n{}\n"
    }


@pytest.mark.parametrize("kind", ["experiment_state", "search_gen", "searcher"])
@pytest.mark.parametrize("left", [None, 0, 3])
def test_without_an_archive_every_file_of_the_last_snapshot_must_be_whole(tmp_path, kind, left):
    (tmp_path / "tuner.pkl").write_bytes(pickle.dumps({}))
    stage(tmp_path, FIRST, 1)
    assert is_restorable(tmp_path)
    (file,) = tmp_path.glob(f"{kind}*")
    if left is None:
        file.unlink()
    else:
        file.write_bytes(file.read_bytes()[:left])
    assert not is_restorable(tmp_path)
