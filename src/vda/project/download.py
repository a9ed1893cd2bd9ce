"""`vda download`: the official files, resumed, verified and unpacked.

It replaces and removes nothing that it did not write. A partial file counts as its own if a note of
the source is next to it, so the note is written first and removed last.
"""

import hashlib
import json
import os
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from http.client import HTTPException
from pathlib import Path, PureWindowsPath
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urldefrag, urlsplit
from urllib.request import Request, urlopen

import h5py
from filelock import FileLock

from vda.datasets.official import DEFAULT_GROUPS, GROUPS, PUBLISHED, Published
from vda.datasets.pictures import files_under
from vda.errors import InputError
from vda.files import load_json, save_json
from vda.network import in_time
from vda.progress import say, track

UNFINISHED = ".unfinished"  # hidden, so that nothing in it is taken for data
NO_SOURCE = {"url": None, "size": None, "version": None}  # a note from which nothing resumes
MEGABYTE = 2**20
ATTEMPTS = 3  # failed attempts in a row that bring no new bytes
TIMEOUT = 60  # seconds without a byte, once a host has answered


class Failure(Exception):
    """One file could not be downloaded. The message says why."""


class NoReply(Failure):
    """A host leaves the request unanswered."""


class InTheWay(Exception):
    """A file of the user's is where a download would be written."""


def download(
    root: Path, groups: Sequence[str], mirror: str | None, addresses: Sequence[str]
) -> None:
    """Download every file that it can, and then report all the files that failed."""
    if unknown := set(groups) - set(GROUPS):
        raise InputError(
            f"{min(unknown)!r} is not a group of files. Choose from {', '.join(GROUPS)}."
        )
    urls, problems = _urls(mirror, addresses), []
    for folder in (root, root / UNFINISHED):
        if os.path.lexists(folder) and not folder.is_dir():
            raise InputError(f"{folder} is not a folder. Move it away, or name another data root.")
    (root / UNFINISHED).mkdir(parents=True, exist_ok=True)
    with FileLock(root / UNFINISHED / "vda-download.lock"):
        files = filter(Path.exists, files_under(root))  # a link may be broken
        present = {name for path in files for name in (path.name, path.parent.name)}
        for item in PUBLISHED:
            if item.group not in (groups or DEFAULT_GROUPS):
                continue
            try:
                if item.file == item.holds and (root / item.file).exists():
                    _verify(root / item.file, urldefrag(urls[item.file]).fragment)
                elif not present & {item.holds, f"{item.holds}.gz"}:
                    _obtain(root, item, urls[item.file])
                say(f"{item.holds} is in place")
            except InTheWay as place:
                problems.append(
                    f"{item.file}: {place} is in the way, and vda download did not write it. Move "
                    f"it out of {root}, and run this again."
                )
            except NoReply as failure:  # most often a firewall, which would hold up every file
                raise InputError(
                    *problems,
                    f"{item.file}: {failure}. Check the network, or set HTTPS_PROXY. Or add "
                    f"--mirror URL, or put a whole copy at {root / item.file}, and run this again.",
                ) from None
            except Failure as failure:
                problems.append(
                    f"{item.file}: {failure}. Put a whole copy at {root / item.file} and run this "
                    f"again, or add --address {item.file}=URL."
                )
    if problems:
        raise InputError(*problems)


def _urls(mirror: str | None, addresses: Sequence[str]) -> dict[str, str]:
    urls = {i.file: f"{mirror.rstrip('/')}/{i.file}" if mirror else i.url for i in PUBLISHED}
    for address in addresses:
        file, _, url = address.partition("=")
        if file not in urls:
            raise InputError(f"--address {address}: write FILE=URL, for one of {', '.join(urls)}.")
        urls[file] = url
    for url in urls.values():
        if not re.fullmatch(r"https?://[^\s#]+(#sha256=[0-9a-fA-F]{64})?", url):
            raise InputError(
                f"{url!r} is not a URL. Write http(s)://..., optionally with #sha256=HEX."
            )
    return urls


def _obtain(root: Path, item: Published, address: str) -> None:
    """Download, verify and unpack one file. An archive that the user put in `root` stays there."""
    (url, fragment), fetched = urldefrag(address), root / UNFINISHED / item.file
    file = root / item.file
    _require_free(root / item.file.removesuffix(".zip"))
    if not file.exists():
        _fetch(url, file := fetched)
    try:
        _verify(file, fragment)
        if file.suffix == ".zip":
            _unpack(file, root, item)
        else:
            _move(file, root / item.file)
    except Failure:
        _discard(fetched)
        raise
    _discard(fetched)


def _require_free(place: Path) -> None:
    """Refuse a path that exists, even as a broken link. An empty folder may be replaced."""
    is_empty = not place.is_symlink() and place.is_dir() and not any(place.iterdir())
    if os.path.lexists(place) and not is_empty:
        raise InTheWay(place)


def _move(source: Path, place: Path) -> None:
    """Move a file into place, checking again that the place is free, since downloads take hours."""
    _require_free(place)
    if place.is_dir():
        place.rmdir()
    source.rename(place)


def _note_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.source")


def _source_of(path: Path) -> dict[str, Any] | None:
    """Where the partial file came from, or None if it is not ours."""
    with suppress(OSError, ValueError, AttributeError):
        if (known := load_json(_note_of(path))).keys() == NO_SOURCE.keys():
            return None if path.is_symlink() else known
    return None


def _discard(path: Path) -> None:
    if _source_of(path):
        path.unlink(missing_ok=True)
        _note_of(path).unlink()


def _fetch(url: str, path: Path) -> None:
    if not _source_of(path):
        is_empty = not path.is_symlink() and path.is_file() and not path.stat().st_size
        for place in [_note_of(path)] if is_empty else [path, _note_of(path)]:
            if os.path.lexists(place):
                raise InTheWay(place)
        save_json(_note_of(path), NO_SOURCE)
    path.touch()
    failures = 0
    while True:
        before = path.stat().st_size
        try:
            with path.open("ab") as file:
                for offset, chunk in _chunks(url, path):
                    if offset != file.tell():
                        file.truncate(file.seek(offset))
                    file.write(chunk)
            return
        except NoReply:
            raise
        except Failure:
            failures = 0 if path.stat().st_size > before else failures + 1
            if failures == ATTEMPTS:
                raise


def _chunks(url: str, path: Path) -> Iterator[tuple[int, bytes]]:
    """The chunks that `path` lacks, with their offsets. All chunks if the server's file changed."""
    known = load_json(note := _note_of(path))
    offset = path.stat().st_size if known["url"] == url else 0
    if offset and offset == known["size"]:
        return
    headers = {"Range": f"bytes={offset}-"} if offset else {}
    if offset and known["version"]:
        headers["If-Range"] = known["version"]
    try:
        with _opened(Request(url, headers=headers)) as reply:
            size = reply.length
            if reply.status != 206:
                offset = 0
                yield 0, b""
                version = reply.headers["ETag"] or reply.headers["Last-Modified"]
                save_json(note, {"url": url, "size": size, "version": version})
            else:
                span = re.match(r"bytes (\d+)-\d+/(\d+)", reply.headers["Content-Range"] or "")
                if not span or int(span[1]) != offset or known["size"] not in (None, int(span[2])):
                    save_json(note, NO_SOURCE)
                    raise Failure(f"{url} sent a different byte range than requested")
                size = int(span[2])
            total = size and -((offset - size) // MEGABYTE)
            for chunk in track(iter(partial(reply.read, MEGABYTE), b""), f"{path.name}, MB", total):
                yield offset, chunk
                offset += len(chunk)
    except (OSError, HTTPException, ValueError) as error:
        if isinstance(error, HTTPError) and error.code == 416:
            save_json(note, NO_SOURCE)
        raise Failure(f"{url} failed ({getattr(error, 'reason', error)})") from None
    if size is not None and offset != size:
        raise Failure(f"{urlsplit(url).hostname} stopped after {offset:,} of {size:,} bytes")


def _opened(request: Request) -> Any:
    try:
        return in_time(partial(urlopen, request, timeout=TIMEOUT))
    except TimeoutError as error:
        raise NoReply(f"{urlsplit(request.full_url).hostname} gave {error}") from None


def _verify(path: Path, fragment: str) -> None:
    """Check a download, since a dead link often returns a web page.

    An archive's own checksums are checked when it is unpacked.
    """
    if sha256 := fragment.removeprefix("sha256=").lower():
        with path.open("rb") as file:
            if (found := hashlib.file_digest(file, "sha256").hexdigest()) != sha256:
                raise Failure(f"its SHA-256 is {found}, not the one given")
    try:
        if path.suffix == ".json":
            json.loads(path.read_bytes())
        elif path.suffix == ".h5":
            h5py.File(path).close()
    except (ValueError, OSError):
        raise Failure(f"it is not a whole {path.suffix} file") from None


def _unpack(path: Path, root: Path, item: Published) -> None:
    """Unpack into a folder that gets its name once it is complete. No member becomes a link."""
    scratch, folder = root / UNFINISHED / f"vda-unpacking-{path.stem}", root / path.stem
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        with zipfile.ZipFile(path) as archive:
            members = [m for m in archive.infolist() if not m.filename.startswith("__MACOSX")]
            names = [PureWindowsPath(member.filename) for member in members]
            if outside := [name for name in names if name.anchor or ".." in name.parts]:
                raise Failure(f"its member {outside[0].as_posix()} would land outside its folder")
            if not any(item.holds in (folder.name, *name.parts) for name in names):
                raise Failure(f"it does not hold {item.holds}")
            if (size := sum(m.file_size for m in members)) > shutil.disk_usage(root).free:
                raise InputError(f"{path} unpacks to {size:,} bytes. Free that much in {root}.")
            for member in track(members, f"unpack {path.name}", len(members)):
                archive.extract(member, scratch)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        shutil.rmtree(scratch, ignore_errors=True)
        raise Failure(f"it is not a whole zip archive ({error})") from None
    inner = scratch / folder.name
    _move(inner if list(scratch.iterdir()) == [inner] else scratch, folder)
    shutil.rmtree(scratch, ignore_errors=True)
