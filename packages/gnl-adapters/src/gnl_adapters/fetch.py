"""Download the public traffic data sets, and check them against their digests."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pooch

from gnl_adapters.errors import AdapterError
from gnl_data.config.named import NAMED_SETS, data_folder

Progress = Callable[[str, int, int], None]
"""Called with a file's name, the bytes done, and the bytes in all (0 if the server hides that)."""


@dataclass(frozen=True)
class Download:
    """A file, where it is, and its digest as `algorithm:hex`."""

    file: str
    url: str
    digest: str


def _zenodo(file: str, md5: str) -> Download:
    url = f"https://zenodo.org/api/records/5724362/files/{file}/content"
    return Download(file, url, f"md5:{md5}")


def _dcrnn(file: str, sha256: str) -> Download:
    commit = "602afd9d767d3aa1c9b3eac51710d6aeee12c227"
    url = f"https://raw.githubusercontent.com/liyaguang/DCRNN/{commit}/data/sensor_graph/{file}"
    return Download(file, url, f"sha256:{sha256}")


DOWNLOADS = {
    "metr-la": (
        _dcrnn("adj_mx.pkl", "a35687c6e15aa228dc45027b0ed2a0ea0f4ec78f573deb992c595092d12f61b3"),
        _dcrnn(
            "graph_sensor_locations.csv",
            "eb8ea96e07358b45d0e4ba3b89c2673fa20c54af50150249e627389e749ade6f",
        ),
        _zenodo("METR-LA.csv", "7c463fcbd28ecc6c9cd93e1ca120aaaa"),
    ),
    "pems-bay": (
        _dcrnn(
            "adj_mx_bay.pkl", "116275f5704d0d492018e14c047f7ae5004385b450aa907f88424055a4a97370"
        ),
        _dcrnn(
            "graph_sensor_locations_bay.csv",
            "276ee01059610774d4e59572507f7e32eaac21f1f5882fcd9e3d7d426a4b7a6c",
        ),
        _zenodo("PEMS-BAY.csv", "c8dea58987a5882e946217c22fdb8256"),
    ),
}


def fetch(
    name: str,
    folder: str | Path | None = None,
    progress: Progress | None = None,
    downloads: Mapping[str, Sequence[Download]] = DOWNLOADS,
) -> list[Path]:
    """Put a data set's files in `folder`, by default `$GNL_DATA_DIR/NAME`, and return them.

    A file appears only once its digest is right. One that is there already is checked and never
    replaced, and a series that is there in another format is not downloaded.
    """
    if name not in downloads:
        raise AdapterError(f"{name!r} cannot be fetched. Choose from {', '.join(downloads)}.")
    folder = data_folder(name) if folder is None else Path(folder).expanduser()
    return [_present(name, d, folder) or _download(d, folder, progress) for d in downloads[name]]


def _present(name: str, download: Download, folder: Path) -> Path | None:
    """The file that reading this set would use in the download's place."""
    roles = NAMED_SETS[name].files.values() if name in NAMED_SETS else ()
    formats = next((files for files in roles if download.file in files), (download.file,))
    path = next((folder / file for file in formats if (folder / file).is_file()), None)
    algorithm, digest = download.digest.split(":")
    if path and path.name == download.file and pooch.file_hash(str(path), algorithm) != digest:
        raise AdapterError(f"{path} is not the published file. Move it away and fetch again.")
    return path


def _download(download: Download, folder: Path, progress: Progress | None) -> Path:
    bar = _Bar(download.file, progress) if progress else False
    downloader = pooch.HTTPDownloader(progressbar=bar, chunk_size=1 << 16)
    logger = pooch.get_logger()
    silenced, logger.disabled = logger.disabled, True  # It would print.
    try:
        pooch.retrieve(download.url, download.digest, download.file, folder, downloader=downloader)
    except OSError as error:  # The errors of requests are among these.
        status = getattr(getattr(error, "response", None), "status_code", None)
        reason = f"HTTP {status}" if status else error.strerror or type(error).__name__
        raise AdapterError(
            f"Could not fetch {download.url} ({reason}). Try again, or download it yourself and "
            f"save it as {folder / download.file}."
        ) from None
    except ValueError:
        raise AdapterError(
            f"{download.url} does not have the expected digest ({download.digest}), so it was not "
            "kept. Try again; if it persists, the file has changed at its source."
        ) from None
    finally:
        logger.disabled = silenced
    return folder / download.file


class _Bar:
    """The part of tqdm's interface that pooch drives."""

    def __init__(self, file: str, progress: Progress) -> None:
        self.file, self.progress = file, progress
        self.done = self.total = 0

    def update(self, count: int) -> None:
        self.done = min(self.done + count, self.total or self.done + count)
        self.progress(self.file, self.done, self.total)

    def reset(self) -> None:
        """Pooch resets only to fill the bar at the end, which must not run backwards."""

    def close(self) -> None:
        """There is nothing to release."""
