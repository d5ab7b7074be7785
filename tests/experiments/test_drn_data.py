import numpy as np
from safetensors.numpy import load_file

import qsteer


def contents(run):
    return {path.name: path.read_bytes() for path in sorted((run.path / "samples").iterdir())}


def test_shards_depend_on_the_seed_and_not_on_the_workers(tmp_path, request):
    two = qsteer.run("drn-data", tmp_path / "two", samples=25_000, workers=2)
    request.getfixturevalue("without_ray")
    one = qsteer.run("drn-data", tmp_path / "one", samples=25_000)
    assert contents(one) == contents(two)
    assert list(contents(one)) == ["00000.safetensors", "00001.safetensors", "00002.safetensors"]
    assert len(set(contents(one).values())) == 3
    last = load_file(one.path / "samples/00002.safetensors")
    assert {name: array.shape for name, array in last.items()} == {
        "truth": (5000, 5),
        "guess": (5000, 5),
        "residual": (5000, 200),
        "reward": (5000, 243),
    }
    assert one.summary["samples"] == one.results["samples"].sum() == 25_000


def test_a_second_run_keeps_whole_shards_and_mends_the_others(tmp_path, without_ray):
    settings = {"model": "a*exp(-x/b)", "bounds": {"a": (1, 2), "b": (1, 9)}, "x": np.arange(5.0)}
    run = qsteer.run("drn-data", tmp_path / "run", samples=30_000, **settings)
    before, (kept, cut, lost) = contents(run), sorted((run.path / "samples").iterdir())
    written = kept.stat().st_mtime_ns
    cut.write_bytes(cut.read_bytes()[:-1])
    lost.rename(lost.with_name(".left.qsteer-partial"))
    assert contents(qsteer.run("drn-data", run.path, samples=30_000, **settings)) == before
    assert kept.stat().st_mtime_ns == written
    other = qsteer.run("drn-data", tmp_path / "other", samples=30_000, seed=1, **settings)
    assert not set(contents(other).values()) & set(before.values())
