"""Where output goes: a path on a disk, or a key in S3 that answers the same few calls."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO, Literal, Self

from qsteer.errors import InputError


@dataclass(frozen=True)
class S3Path:
    """It is no `os.PathLike`, so that nothing can take it for a path on the local disk."""

    key: PurePosixPath  # with the bucket first
    filesystem: Any = field(compare=False, repr=False)  # pyarrow's

    def __str__(self) -> str:
        return f"s3://{self.key}"

    def __truediv__(self, name: str) -> Self:
        return replace(self, key=self.key / name)

    @property
    def parent(self) -> Self:
        return replace(self, key=self.key.parent)

    @property
    def name(self) -> str:
        return self.key.name

    def exists(self) -> bool:
        return self.filesystem.get_file_info(str(self.key)).type.name != "NotFound"

    def open(self, mode: Literal["rb"]) -> BinaryIO:
        return self.filesystem.open_input_file(str(self.key))

    def read_bytes(self) -> bytes:
        with self.open("rb") as file:
            return file.read()

    def read_text(self, encoding: str = "utf-8") -> str:
        return self.read_bytes().decode(encoding)

    def write_bytes(self, content: bytes) -> None:
        with self.filesystem.open_output_stream(str(self.key), compression=None) as file:
            file.write(content)

    def unlink(self) -> None:
        self.filesystem.delete_file(str(self.key))

    def glob(self, pattern: str) -> Iterator[Self]:
        """What matches, where each * stands for part of one name."""
        depth = len((self.key / pattern).parts)
        keys = (PurePosixPath(info.path) for info in self.listed(recursive="/" in pattern))
        return (replace(self, key=k) for k in keys if len(k.parts) == depth and k.match(pattern))

    def listed(self, recursive: bool) -> list[Any]:
        from pyarrow.fs import FileSelector

        selector = FileSelector(str(self.key), allow_not_found=True, recursive=recursive)
        return self.filesystem.get_file_info(selector)


Location = Path | S3Path


def location(place: str | os.PathLike[str] | S3Path) -> Location:
    """A user's path, made absolute, or an s3://BUCKET/PREFIX that is known to answer."""
    if isinstance(place, S3Path):
        return place
    text = os.fspath(place)
    if text.startswith("s3:/") and not text.startswith("s3://"):
        raise InputError(f"{text} is no S3 address. Give it as text that starts with s3://.")
    if "://" not in text:
        return Path(text).expanduser().resolve()
    from qsteer.formats.s3 import from_uri  # late, since it loads pyarrow

    # The prefix is a plain name, in which # and % mean nothing. pyarrow's options follow a ?.
    scheme, _, rest = text.partition("://")
    key, mark, options = rest.partition("?")
    bucket = key.partition("/")[0]
    if scheme != "s3" or not bucket:
        raise InputError(f"{scheme}:// storage needs to be a path or s3://BUCKET/PREFIX.")
    if {"@", ":"} & set(bucket):
        raise InputError(
            "Keys or a server in an S3 address would be stored with the run. "
            "Set AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL instead."
        )
    try:
        filesystem = from_uri(f"s3://{bucket}{mark}{options}")
        if not S3Path(PurePosixPath(bucket), filesystem).exists():
            raise OSError(f"there is no bucket {bucket}")
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach s3://{key}: {error}. Check the bucket, "
            "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL. To use an EC2 "
            "instance's role, set AWS_EC2_METADATA_DISABLED=false."
        ) from None
    return S3Path(PurePosixPath(key), filesystem)


def matching(folder: Location, pattern: str) -> list[Location]:
    return sorted(folder.glob(pattern), key=str)


def file_sizes(folder: Location) -> dict[str, int]:
    """The bytes of each file in the folder, by name. A folder that is not there has none."""
    if isinstance(folder, S3Path):
        return {each.base_name: each.size for each in folder.listed(False) if each.is_file}
    return {each.name: each.stat().st_size for each in folder.glob("*") if each.is_file()}


def move(file: Path, target: Location) -> None:
    """The target appears whole or not at all. A local one must be on the file's own disk."""
    if isinstance(target, Path):
        file.replace(target)
        return
    from pyarrow.fs import LocalFileSystem, copy_files

    ends = {"source_filesystem": LocalFileSystem(), "destination_filesystem": target.filesystem}
    copy_files(str(file), str(target.key), **ends)
    file.unlink()


def remove_tree(folder: Location) -> None:
    if isinstance(folder, Path):
        shutil.rmtree(folder, ignore_errors=True)
    elif folder.exists():
        folder.filesystem.delete_dir(str(folder.key))
