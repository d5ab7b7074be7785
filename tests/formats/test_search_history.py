import json
import math

import pandas as pd
import pytest

from qsteer import InputError
from qsteer.formats.search_history import read_history


def read(source, metric="accuracy"):
    (search,) = read_history(source, metric, "max")
    return [config["rate"] for config in search.configs], search.curves


@pytest.mark.parametrize(
    "text",
    [
        "rate,kind,accuracy\n0.1,a,0.5\n0.25,b,\n",
        "\ufeffMy search\r\n\r\nrate;kind;accuracy;\r\n0,1;a;0,5;\r\n0,25;b;#N/A;\r\n",
        ",config/rate,accuracy,training_iteration\n0,0.1,0.5,1\n1,0.25,nan,1\n",
        "Config/rate,ACCURACY\n-,-\n0.1,0.5\n0.25,\n",
        "rate\tloss\n0.1\t-0.5\n0.25\tinf\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(text, tmp_path):
    (tmp_path / "old.csv").write_text(text, encoding="utf-8")
    assert read(tmp_path / "old.csv") == ([0.1, 0.25], [[-0.5], [math.inf]])


def test_curves_come_from_lists_or_from_a_row_per_epoch(tmp_path):
    lists = pd.DataFrame({"rate": [0.1, 0.2], "accuracy": [[0.5, 0.7], [0.6]]})
    lists.to_csv(tmp_path / "old.csv")
    lists.to_parquet(tmp_path / "old.parquet")
    lists.to_excel(tmp_path / "old.xlsx")
    long = lists.explode("accuracy").assign(trial_id=list("aab"), training_iteration=[1, 2, 1])
    for source in (lists, long, *tmp_path.iterdir()):
        assert read([source]) == ([0.1, 0.2], [[-0.5, -0.7], [-0.6]])


def test_a_tune_folder_is_read_from_its_json_logs_even_after_a_kill(tmp_path):
    (trial := tmp_path / "trial").mkdir()
    results = [
        {"val": {"accuracy": value}, "training_iteration": epoch, "config": {"rate": 0.1}}
        for epoch, value in ((1, 0.1), (1, 0.2), (3, 0.4))
    ]
    (trial / "result.json").write_text("\n".join(map(json.dumps, results)) + '\n{"val": {"acc')
    assert read(tmp_path, "val/accuracy") == ([0.1], [[-0.2, -0.4, -0.4]])
    with pytest.raises(InputError, match=r"has no 'accuracy'\. It has: val/accuracy"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rate,score\n0.1,2\n", "has no 'accuracy'. It has: rate, score"),
        ("rate,accuracy\n0.1,0.5\n0.2\n", "line 3"),
        ("rate,accuracy\n0.1,high\n", "the result 'high'"),
        ("rate,rate,accuracy\n0.1,0.2,0.5\n", "two columns called 'rate'"),
    ],
)
def test_a_broken_table_is_refused_with_its_cause(text, message, tmp_path):
    (tmp_path / "old.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "old.csv")
