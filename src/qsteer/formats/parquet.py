"""Parquet files."""

from pathlib import Path

import pandas as pd
import pyarrow

from qsteer.errors import InputError


def read_parquet(path: Path) -> pd.DataFrame:
    try:
        return pd.read_parquet(path)
    except FileNotFoundError:
        raise InputError(f"Cannot read {path}: No such file. Check the path.") from None
    except (OSError, ValueError, pyarrow.ArrowException) as error:
        cause = (str(error).splitlines() or [type(error).__name__])[0]
        raise InputError(f"Cannot read {path} as Parquet: {cause:.120} Save it again.") from None
