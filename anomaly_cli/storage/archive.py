"""An .npz of plain arrays, with JSON text in its entry `metadata`: the form of model and state files."""

import io
import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from anomaly_cli import __version__
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.stored import require
from anomaly_cli.storage.atomic import writing

MAX_UNPACKED_BYTES = 1 << 30
MAX_METADATA_BYTES = 1 << 26


@dataclass(frozen=True)
class Archive:
    kind: str  # what to call such a file
    version: int
    remedy: str  # for one that cannot be used

    def save(self, path: str, metadata: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
        stamp = {"format_version": self.version, "written_by": f"anomaly {__version__}"}
        packed = io.BytesIO()
        np.savez(packed, metadata=json.dumps(stamp | dict(metadata), allow_nan=False), **arrays)
        if packed.tell() > MAX_UNPACKED_BYTES:
            raise UserError(f"the {self.kind} would exceed the limit of {MAX_UNPACKED_BYTES >> 30} GB.")
        with writing(path) as stream:
            stream.write(packed.getbuffer())

    @contextmanager
    def opened(self, path: str) -> Iterator[tuple[dict[str, Any], Any]]:
        """The metadata and the arrays. Whatever goes wrong in here is the file's fault."""
        try:
            with open(path, "rb") as given:
                file = given if given.seekable() else io.BytesIO(given.read(MAX_UNPACKED_BYTES))
                if not zipfile.is_zipfile(file):
                    raise UserError(f"{path} is not a {self.kind} file, or is cut short. {self.remedy}.")
                with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                    sizes = {entry.filename: entry.file_size for entry in archive.zip.infolist()}  # type: ignore[union-attr]
                    if (
                        sum(sizes.values()) > MAX_UNPACKED_BYTES
                        or sizes.get("metadata.npy", 0) > MAX_METADATA_BYTES
                    ):
                        raise UserError(f"{path} unpacks to more than the limit for a {self.kind} file.")
                    metadata = json.loads(archive["metadata"].item())
                    require(
                        type(version := metadata["format_version"]) is int and version > 0, "format_version"
                    )
                    yield metadata, archive
        except UserError:
            raise
        except OSError as error:
            raise UserError(f"cannot read the {self.kind} {path}: {error.strerror or error}.") from error
        except Exception as error:
            cause = f"missing: {error.args[0]}" if isinstance(error, KeyError) else str(error)[:100]
            raise UserError(f"{path} is not a valid {self.kind} file ({cause}). {self.remedy}.") from error

    def check_version(self, path: str, metadata: Mapping[str, Any]) -> None:
        if (version := metadata["format_version"]) > self.version:
            raise UserError(
                f"{path} has the newer {self.kind} format {version}, and this version reads up to "
                f"{self.version}. Upgrade anomaly."
            )
