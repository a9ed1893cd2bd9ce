"""`vda download`: the official files, resumed, verified and unpacked."""

import hashlib
import json
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from http.client import HTTPException
from pathlib import Path, PureWindowsPath
from urllib.error import HTTPError
from urllib.parse import urldefrag, urlsplit
from urllib.request import Request, urlopen

import h5py
from filelock import FileLock

from vda.errors import InputError
from vda.files import load_json, save_json
from vda.formats.official import DEFAULT_GROUPS, GROUPS, PUBLISHED, Published
from vda.formats.pictures import files_under
from vda.progress import say, track

UNFINISHED = ".unfinished"  # hidden, so that nothing in it is taken for data
MEGABYTE = 2**20
ATTEMPTS = 3  # in a row that bring nothing new
TIMEOUT = 60


class Failure(Exception):
    """Why one file could not be had."""


def download(
    root: Path, groups: Sequence[str], mirror: str | None, addresses: Sequence[str]
) -> None:
    """Gets all that it can, and then names all that it could not."""
    if unknown := set(groups) - set(GROUPS):
        raise InputError(f"{min(unknown)!r} is no group of files. Choose from {', '.join(GROUPS)}.")
    urls, problems = _urls(mirror, addresses), []
    (root / UNFINISHED).mkdir(parents=True, exist_ok=True)
    with FileLock(root / UNFINISHED / "lock"):
        present = {name for path in files_under(root) for name in (path.name, path.parent.name)}
        for item in PUBLISHED:
            if item.group not in (groups or DEFAULT_GROUPS):
                continue
            try:
                if item.file == item.holds and (root / item.file).exists():
                    _verify(root / item.file, urldefrag(urls[item.file]).fragment)
                elif not present & {item.holds, f"{item.holds}.gz"}:
                    _obtain(root, item, urls[item.file])
                say(f"{item.holds} is in place")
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
                f"{url!r} is no address. Write http(s)://..., and perhaps #sha256=HEX."
            )
    return urls


def _obtain(root: Path, item: Published, address: str) -> None:
    """An archive that the user put in `root` is unpacked, and left there."""
    (url, fragment), fetched = urldefrag(address), root / UNFINISHED / item.file
    file = root / item.file
    if not file.exists():
        _fetch(url, file := fetched)
    try:
        _verify(file, fragment)
        if file.suffix == ".zip":
            _unpack(file, root, item)
        else:
            file.replace(root / item.file)
    except Failure:
        fetched.unlink(missing_ok=True)
        raise
    fetched.unlink(missing_ok=True)


def _fetch(url: str, path: Path) -> None:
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
        except Failure:
            failures = 0 if path.stat().st_size > before else failures + 1
            if failures == ATTEMPTS:
                raise


def _chunks(url: str, path: Path) -> Iterator[tuple[int, bytes]]:
    """What `path` still lacks, with its offsets. If the server's file has changed, that is all."""
    note = path.with_name(f"{path.name}.source")
    known = load_json(note) if note.exists() else {}
    offset = path.stat().st_size if known.get("url") == url else 0
    if offset and offset == known["size"]:
        return
    headers = {"Range": f"bytes={offset}-"} if offset else {}
    if offset and known["version"]:
        headers["If-Range"] = known["version"]
    try:
        with urlopen(Request(url, headers=headers), timeout=TIMEOUT) as reply:
            size = reply.length
            if reply.status != 206:
                offset = 0
                yield 0, b""
                version = reply.headers["ETag"] or reply.headers["Last-Modified"]
                save_json(note, {"url": url, "size": size, "version": version})
            else:
                span = re.match(r"bytes (\d+)-\d+/(\d+)", reply.headers["Content-Range"] or "")
                if not span or int(span[1]) != offset or known["size"] not in (None, int(span[2])):
                    note.unlink(missing_ok=True)
                    raise Failure(f"{url} sent another part than was asked for")
                size = int(span[2])
            total = size and -((offset - size) // MEGABYTE)
            for chunk in track(iter(partial(reply.read, MEGABYTE), b""), f"{path.name}, MB", total):
                yield offset, chunk
                offset += len(chunk)
    except (OSError, HTTPException, ValueError) as error:
        if isinstance(error, HTTPError) and error.code == 416:
            note.unlink(missing_ok=True)
        raise Failure(f"{url} failed ({getattr(error, 'reason', error)})") from None
    if size is not None and offset != size:
        raise Failure(f"{urlsplit(url).hostname} stopped after {offset:,} of {size:,} bytes")


def _verify(path: Path, fragment: str) -> None:
    """A dead link often answers with a web page. An archive's own checksums are read later."""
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
    """Into a folder that takes its name once it is whole. No member becomes a link."""
    scratch, folder = root / UNFINISHED / path.stem, root / path.stem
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
    (inner if list(scratch.iterdir()) == [inner] else scratch).replace(folder)
    shutil.rmtree(scratch, ignore_errors=True)
