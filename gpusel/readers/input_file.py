"""Reads the bytes and text of a file, decompressing it if needed."""

import bz2
import codecs
import gzip
import hashlib
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

import numpy as np

from gpusel.errors import GpuselError, InputError, format_names

MAX_FILE_BYTES = 2 << 30
MAX_LINE_LENGTH = 32 << 20
CHUNK_BYTES = 1 << 21
DECOMPRESSORS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# zipfile raises RuntimeError for an encrypted member or an unknown compression method.
_READ_ERRORS = (OSError, EOFError, RuntimeError, lzma.LZMAError, zlib.error, zipfile.BadZipFile)


class _TextScan(NamedTuple):
    first_non_ascii_chunk: bytes
    line_ending_count: int


class InputFile:
    """A file, or one member of a zip archive. It can be read any number of times."""

    def __init__(self, path: Path, member: str | None = None) -> None:
        self.path, self.member = path, member
        name = PurePosixPath((member or path.name).lower())
        self._decompressor = DECOMPRESSORS.get(name.suffix)
        name = PurePosixPath(name.stem) if self._decompressor else name
        self.stem, self.suffix = name.stem, name.suffix

    @classmethod
    def from_path(
        cls, path: Path, part: str | None = None, *, preferred_suffix: str | None = None
    ) -> "InputFile":
        """For a zip archive, selects the member with `preferred_suffix`, or else a data file."""
        if path.suffix.lower() != ".zip":
            return cls(path)
        files = cls(path, "").list_siblings()
        files = [file for file in files if file.suffix == preferred_suffix] or [
            file
            for file in files
            if file.suffix not in (".names", ".cls") and file.stem not in ("readme", "license")
        ]
        if len(files) == 1:
            return files[0]
        return files[find_part(str(path), [str(file.member) for file in files], part, "files")]

    def __str__(self) -> str:
        return f"{self.path} ({self.member})" if self.member else str(self.path)

    def list_siblings(self) -> list["InputFile"]:
        """Returns the files in the same directory or zip archive."""
        with self.translate_errors(*_READ_ERRORS):
            if self.member is None:
                return [InputFile(path) for path in sorted(self.path.parent.iterdir())]
            with zipfile.ZipFile(self.path) as archive:
                names = [name for name in archive.namelist() if not name.endswith("/")]
        visible_names = (name for name in names if not PurePosixPath(name).name.startswith("."))
        return [InputFile(self.path, name) for name in visible_names]

    @contextmanager
    def translate_errors(self, *error_types: type[Exception], hint: str = "") -> Iterator[None]:
        """Re-raises a library's exceptions as an InputError that names this file."""
        try:
            yield
        except (GpuselError, MemoryError):
            raise
        except error_types as error:
            cause = str(getattr(error, "strerror", None) or error).rstrip(".")
            raise InputError(f"Cannot read {self}: {cause[:200]}. {hint}".strip()) from error

    def check_size(self, byte_count: int) -> None:
        if byte_count > MAX_FILE_BYTES:
            raise InputError(
                f"{self} exceeds the limit of {MAX_FILE_BYTES >> 30} GiB after decompression."
            )

    def compute_sha256(self) -> str | None:
        """Hashes the stored bytes. Returns None for a pipe, which can be read only once."""
        if not self.path.is_file():
            return None
        with self.translate_errors(OSError), self.path.open("rb") as stream:
            self.check_size(self.path.stat().st_size)
            return hashlib.file_digest(stream, "sha256").hexdigest()

    def read_bytes(self) -> io.BytesIO:
        content = io.BytesIO()
        content.writelines(self._iter_chunks())
        content.seek(0)
        return content

    def iter_text_blocks(self) -> Iterator[str]:
        """Yields the text in blocks of complete lines, each of which ends in a line feed."""
        partial_line, newline_decoder = "", io.IncrementalNewlineDecoder(None, translate=True)
        with self.translate_errors(UnicodeError):
            for chunk in codecs.iterdecode(self._iter_chunks(), self._encoding):
                if "\0" in chunk:
                    raise self._make_not_text_error(
                        "contains a NUL byte, so it is not a text table"
                    )
                text = newline_decoder.decode(chunk)
                if end := text.rfind("\n") + 1:
                    yield partial_line + text[:end]
                partial_line = text[end:] if end else partial_line + text
                if len(partial_line) > MAX_LINE_LENGTH:
                    raise InputError(
                        f"{self} has a line that exceeds the limit of {MAX_LINE_LENGTH >> 20} MiB."
                    )
        if partial_line:
            yield partial_line + "\n"

    def iter_lines(self) -> Iterator[str]:
        for block in self.iter_text_blocks():
            yield from block.split("\n")[:-1]

    @cached_property
    def text_preview(self) -> str:
        return "".join(islice(self.iter_text_blocks(), 2))

    @property
    def max_line_count(self) -> int:
        return self._text_scan.line_ending_count + 1

    def _iter_chunks(self) -> Iterator[bytes]:
        """Yields decompressed chunks that end at a character boundary in UTF-8 and in UTF-16."""
        byte_count = 0
        with self.translate_errors(*_READ_ERRORS), self._open_raw_stream() as raw_stream:
            stream = self._decompressor(raw_stream) if self._decompressor else raw_stream
            while chunk := stream.read(CHUNK_BYTES):
                for _ in range(100):
                    if not chunk[-2:].isascii():
                        chunk += stream.read(2)
                self.check_size(byte_count := byte_count + len(chunk))
                yield chunk

    def _open_raw_stream(self) -> IO[bytes]:
        if self.member:
            with zipfile.ZipFile(self.path) as archive:
                self.check_size(archive.getinfo(self.member).file_size)
                return archive.open(self.member)
        if not self.path.is_file():
            return io.BytesIO(self._pipe_content)
        self.check_size(self.path.stat().st_size)
        return self.path.open("rb")

    @cached_property
    def _pipe_content(self) -> bytes:
        with self.path.open("rb") as stream:
            return stream.read(MAX_FILE_BYTES + 1)

    @cached_property
    def _text_scan(self) -> _TextScan:
        """Scans the whole file, so that an oversized one is rejected before it is parsed."""
        non_ascii_chunk, ending_count = b"", 0
        for chunk in self._iter_chunks():
            codes = np.frombuffer(chunk, np.uint8)
            for ending in b"\n\r":
                ending_count += int(np.count_nonzero(codes == ending)) if ending in chunk else 0
            ending_count -= chunk.count(b"\r\n") if b"\r" in chunk else 0
            if not non_ascii_chunk and not chunk.isascii():
                non_ascii_chunk = chunk
        return _TextScan(non_ascii_chunk, ending_count)

    @cached_property
    def _encoding(self) -> str:
        from charset_normalizer import from_bytes

        # The library's language scores do not apply to tables, so the first valid encoding is used.
        matches = from_bytes(
            self._text_scan.first_non_ascii_chunk,
            cp_isolation=ENCODINGS,
            threshold=100,
            preemptive_behaviour=False,
        )
        if not matches:
            raise self._make_not_text_error()
        encoding = min((match.encoding for match in matches), key=ENCODINGS.index)
        return "utf_8_sig" if encoding == "utf_8" else encoding

    def _make_not_text_error(self, problem: str = "is not a text table") -> InputError:
        return InputError(
            f"{self} {problem}. Add the extension of its format, such as .xlsx or .gz, "
            "or save it as CSV in UTF-8."
        )


def find_part(source: str, names: list[str], part: str | None, plural_noun: str) -> int:
    """Returns the index of the worksheet, archive member or variable that `part` names."""
    for index, name in enumerate(names):
        if part is not None and part.casefold() in (name.casefold(), Path(name).name.casefold()):
            return index
    if not names:
        raise InputError(f"{source} contains no {plural_noun} with data.")
    raise InputError(
        f"{source} contains the {plural_noun} {format_names(names, 20)}. Choose one with `part`."
    )
