import json
import tomllib

import pytest
from filelock import FileLock

from qsteer.experiments.launch import resolve
from qsteer.tune_configs.catalogue import PRESETS
from running import run_python

NINE = "+".join(f"p{power}*x**{power}" for power in range(9))
TINY = ["run", "drn-data", "samples=50", "--out", "out"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["quikstart"], "Did you mean 'quickstart'"),
        (["dqmp", "sampels=5"], "Did you mean 'samples'"),
        (["dqmp", "epochs=5"], "Did you mean 'network.epochs'"),
        (["dqmp", "network.epoch=5"], "In network: Unknown setting 'epoch'. Did you mean 'epochs'"),
        (["dqmp", "models=[exp-decy,fourier]"], "Did you mean 'exp-decay'"),
        (["dqmp", "methods=lsq"], "Did you mean 'lsm'"),
        (["dqmp", "samples=many"], "The setting samples cannot be 'many'"),
        (["dqmp", "walk.lookahead=0"], "The setting walk.lookahead cannot be 0"),
        (["dqmp", "seeds"], "Write it as key=value"),
        (["dqmp", "boards.fourier.bounds.a1=[1,2]"], "needs a truth"),
        (["drn-data", "model=exp-decy"], "Did you mean 'exp-decay'"),
        (["drn-data", "bounds.b3=[1,2]"], "Unknown parameter 'b3'. Did you mean"),
        (["drn-data", "bounds.b1=[5,1]"], "The bounds of b1 are reversed"),
        (["drn-data", "bounds.b1=[1,inf]"], "The setting bounds.b1 cannot be inf"),
        (["drn-data", "model=a*exp(-x/"], "does not parse"),
        (["drn-data", "model=a*x"], "needs bounds for a"),
        (["drn-data", "model=a*x", "bounds.a=[0,1]"], "points in x"),
        (["drn-data", "model=a/x", "bounds.a=[1,2]", "x=[0,1]"], "undefined at some x"),
        (["drn-data", f"model={NINE}"], "the limit is k = 8"),
        (["drn-data", "samples=1e13"], "GB free"),
        (["absent.toml"], "absent.toml cannot be read"),
    ],
)
def test_wrong_input_gets_one_line_and_exit_code_2_before_anything_starts(
    command, tmp_path, words, message
):
    code, output, errors = command("run", *words, "--out", "out")
    assert (code, output, errors.count("\n")) == (2, "", 1)
    assert message in errors
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["thesis.txt", "run.json", "config.toml"])
def test_a_folder_that_holds_something_else_is_left_as_it_is(command, tmp_path, name):
    (tmp_path / name).write_text("mine")
    assert command("run", "drn-data", "--out", ".")[0] == 2
    assert command("run", "drn-data", "--out", name)[0] == 2
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "mine"}


@pytest.mark.usefixtures("without_ray")
class TestAnExistingRun:
    def test_other_settings_are_refused_by_name(self, command, tmp_path):
        command(*TINY)
        before = (tmp_path / "out/config.toml").read_text()
        code, _, errors = command(*TINY, "bounds.b1=[1,4]")
        assert (code, (tmp_path / "out/config.toml").read_text()) == (2, before)
        assert "bounds.b1 was [1.0, 5.0], now [1.0, 4.0]" in errors
        assert command(*TINY, "workers=1")[0] == 0

    def test_its_config_repeats_it_also_as_windows_saves_it(self, command, tmp_path):
        command(*TINY, "model=a*x", "bounds={a=[1,2]}", "x=[1,2,3]")
        text = (tmp_path / "out/config.toml").read_text()
        (tmp_path / "saved.TOML").write_text(text, encoding="utf-8-sig", newline="\r\n")
        assert command("run", "saved.TOML", "--out", "again")[0] == 0
        shards = [tmp_path / name / "samples/00000.safetensors" for name in ("out", "again")]
        assert shards[0].read_bytes() == shards[1].read_bytes()

    def test_a_second_run_cannot_use_it_at_the_same_time(self, command, tmp_path):
        command(*TINY)
        with FileLock(tmp_path / "out/.qsteer-lock"):
            assert command(*TINY)[::2] == (
                2,
                f"Another run is using {tmp_path / 'out'}. Choose another --out.\n",
            )

    def test_a_later_format_is_refused(self, command, tmp_path):
        command(*TINY)
        record = tmp_path / "out/run.json"
        record.write_text(json.dumps(json.loads(record.read_text()) | {"format_version": 2}))
        for words in (TINY, ["report", "out"]):
            assert "run.json has format version 2" in command(*words)[2]

    def test_without_out_each_set_of_overrides_has_its_own_folder(self, command, tmp_path):
        for samples in (10, 20, 10):
            assert command("run", "drn-data", f"samples={samples}")[0] == 0
        assert len(list((tmp_path / "runs").iterdir())) == 2

    def test_report_rebuilds_one_and_compares_several(self, command, tmp_path):
        command(*TINY)
        command("run", "drn-data", "samples=70", "--out", "<b>")
        page = (tmp_path / "out/report.html").read_text()
        (tmp_path / "out/report.html").unlink()
        assert command("report", "out", "<b>")[0] == 0
        assert (tmp_path / "out/report.html").read_text() == page
        comparison = (tmp_path / "comparison.html").read_text()
        assert "These runs differ in samples." in comparison
        assert "<td>50</td><td>70</td>" in comparison
        assert "<b>" not in comparison

    def test_a_comparison_replaces_no_other_file(self, command, tmp_path):
        command(*TINY)
        (tmp_path / "comparison.html").write_text("mine")
        assert command("report", "out", "out")[0] == 2
        assert (tmp_path / "comparison.html").read_text() == "mine"


@pytest.mark.parametrize("name", PRESETS)
def test_help_shows_every_setting_as_it_could_be_typed(command, name):
    code, output, _ = command("run", name, "--help")
    lines = output.partition(f"Settings of {name}:\n")[2].splitlines()
    assert code == 0
    assert tomllib.loads("\n".join(lines[::2])) == resolve(name, {})[1].model_dump(mode="json")
    assert all(description.strip() for description in lines[1::2])


def test_list_names_experiments_models_and_methods(command):
    names = {line.split()[0] for line in command("list")[1].splitlines() if line.startswith(" ")}
    assert {"quickstart", "dqmp-paper", "dqmp-imaging-paper", "kvfd-creep", "lsq", "ql"} <= names


def test_the_command_line_loads_nothing_heavy_until_it_is_needed():
    heavy = {"numpy", "numba", "pandas", "ray", "torch", "sympy"}
    assert run_python(f"import sys, qsteer.cli; print({heavy} & set(sys.modules))") == "set()\n"
