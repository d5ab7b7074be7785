import pytest

from qsteer import InputError
from qsteer.platform.toml_values import read_toml


@pytest.fixture
def read(tmp_path):
    def saved_and_read(text, encoding="utf-8"):
        (tmp_path / "run.toml").write_bytes(text.encode(encoding))
        return read_toml(tmp_path / "run.toml")

    return saved_and_read


@pytest.mark.parametrize(("end", "encoding"), [("\r\n", "utf-8-sig"), ("\r", "utf-8")])
def test_line_ends_a_byte_order_mark_and_well_written_paths_change_nothing(read, end, encoding):
    lines = [r"a = 'C:\new\é.csv'", r'b = "C:\\new\\é.csv"', r'model = "a +\nb*x"', ""]
    path = r"C:\new\é.csv"
    assert read(end.join(lines), encoding) == {"a": path, "b": path, "model": "a +\nb*x"}


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_another_encoding_is_named(read, encoding):
    with pytest.raises(InputError, match="Save it as UTF-8"):
        read('data = "é.csv"' if encoding == "cp1252" else "seed = 1", encoding)


@pytest.mark.parametrize(
    ("line", "cure"),
    [
        ("data = “a.csv”", "curly quotes"),
        ("seed =\xa01", "no-break"),
        (r'data = "C:\Users\a.csv"', "single quotes"),
        (r'data = "C:\temp"', "single quotes"),
        (r'data = "grids\new\train.csv"', "single quotes"),
        (r'data = ".\train.csv"', "single quotes"),
        ("noise = 0,05", "decimal point"),
        ("dueling = True", "lower case"),
        ("data = a.csv", "text in quotes"),
        ("seed: 1", "key = value"),
    ],
)
def test_a_slip_in_typing_is_named_with_its_line_and_cure(read, line, cure):
    with pytest.raises(InputError, match=f"line 2.*{cure}"):
        read(f"seeds = 2\n{line}\n")
