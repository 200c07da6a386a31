"""Finds the logs in a container. Several logs become one recording, if they are of one kind and share no picture."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from alvinn.data.source import ImportOptions
from alvinn.importing.columns import NoLogError
from alvinn.importing.containers import ARCHIVE, IMAGE, TABLE, VIDEO, Container
from alvinn.importing.layouts import KNOWN
from alvinn.importing.log import Log, read_log
from alvinn.importing.tables import by_video, check_length, of_classes, of_names, of_sidecars, read_table
from alvinn.importing.tubs import read_tub
from alvinn.importing.units import ONE_BEND
from sim.errors import InputError

_TUB_METADATA = ("manifest.json", "meta.json")


class _Search:
    def __init__(self, container: Container, given: ImportOptions) -> None:
        self.container = container
        self._read = partial(read_log, container, given=given)
        self.refusals: list[InputError] = []  # from files that seem meant as logs
        self.others: list[InputError] = []  # from files that are probably something else

    def _read_tables(self, paths: list[Path]) -> list[Log]:
        if paths and (sidecars := of_sidecars(paths[0].parent, paths)):
            return [self._read(sidecars)]
        logs = []
        for path in [path for path in paths if any(path.name == known.file for known in KNOWN)] or paths:
            try:
                logs += list(map(self._read, by_video(read_table(path))))
            except InputError as error:
                meant = path.suffix.lower() in (".csv", ".tsv") or not isinstance(error, NoLogError)
                kept = self.refusals if meant else self.others
                kept.append(type(error)(str(error)))  # a copy, as the traceback would keep the archive unpacked
        # Prefer the logs that name their pictures, because the rest may come from other sensors.
        return [log for log in logs if log.sure] or logs

    def beside(self, video: Path) -> list[Log]:
        """Find the logs that belong to a video, in the video's folder."""
        tables = self.container.files(video.parent, TABLE)
        digits = [path for path in tables if [*filter(str.isdigit, path.stem)] == [*filter(str.isdigit, video.stem)]]
        logs = self._read_tables([path for path in tables if path.stem == video.stem] or digits or tables)
        return [log for log in logs if any(shot.file == str(video) for shot in log.shots)]

    def logs(self, folder: Path) -> Iterator[Log]:
        """Search a folder and its subfolders. Everything below a log belongs to that log, so the search stops there."""
        tub = read_tub(self.container, folder)
        if tub and not tub.rows:
            self.refusals.append(NoLogError(f"{folder} is a tub with no records. {' '.join(tub.notes)}".strip()))
        found = [self._read(tub)] if tub and tub.rows else self._read_tables(self.container.files(folder, TABLE))
        yield from found
        for inner in () if found else self.container.listing(folder)[0]:
            yield from self.logs(inner)

    def named_pictures(self) -> Iterator[Log]:
        """Yield a log for each folder whose steering is in its pictures' names, or in the names of its subfolders."""
        sorted_by_class: set[Path] = set()
        for folder in self.container.walk(self.container.root):
            inner = {each.name: self.container.listing(each)[1] for each in self.container.listing(folder)[0]}
            if table := of_classes(folder, {name: list(filter(IMAGE.search, files)) for name, files in inner.items()}):
                sorted_by_class.add(folder)
                yield self._read(table)
            elif (
                folder.parent not in sorted_by_class
                and len(names := list(filter(IMAGE.search, self.container.listing(folder)[1]))) > 1
            ):
                check_length(folder, len(names))
                try:
                    yield self._read(of_names(folder, names))
                except NoLogError:
                    continue


def _check_alike(logs: list[Log]) -> None:
    """Refuse to join logs that have different layouts, share a picture, or steer in different units."""
    owners: dict[tuple[str, int], Log] = {}
    first = logs[0]
    spreads = {}
    for log in logs:
        if log.layout._replace(name="") != first.layout._replace(name=""):
            raise InputError(f"{first.path} is a {first.layout.name} and {log.path} a {log.layout.name}; name one")
        for shot in log.shots:
            if shot.file and (owner := owners.setdefault(shot[:2], log)) is not log:
                raise InputError(f"{owner.path} and {log.path} name the same pictures; name the one to read")
        if np.isfinite(log.steering).sum() >= ONE_BEND and np.nanstd(log.steering):
            spreads[float(np.nanquantile(np.abs(log.steering), 0.99))] = log.path
    if not first.layout.sign and spreads and max(spreads) > max(8 * min(spreads), 2):
        raise InputError(f"{spreads[max(spreads)]} and {spreads[min(spreads)]} steer in different units; name one")


def _common_guess(logs: list[Log]) -> Log | None:
    """Among several logs with no header, choose the one whose guessed columns should be used for all of them.

    The guess that names the most columns wins. The logs must already agree on the steering column.
    """
    guesses = Counter(log.guessed for log in logs)
    alike = len({re.findall(r"steering=\d+", guess)[0] for guess in guesses if guess}) == 1
    if len(logs) < 2 or "" in guesses or not alike:
        return None
    return max(logs, key=lambda log: (log.guessed.count("="), guesses[log.guessed]))


def find_logs(container: Container, given: ImportOptions) -> tuple[list[Log], list[str]]:
    """Return the container's logs, and a note on each table that was passed over."""
    search = _Search(container, given)
    named = container.named
    if named and named.name not in _TUB_METADATA and not VIDEO.search(named.name):
        return [read_log(container, table, given) for table in by_video(read_table(named))], []
    logs = []
    rows = 0
    for log in search.beside(named) if named and VIDEO.search(named.name) else search.logs(container.root):
        logs.append(log)
        rows += len(log.shots)
        check_length(container.path, rows)
    if not (logs or search.refusals or named):
        logs = list(search.named_pictures())
        if not logs and (archives := container.files(container.root, ARCHIVE)):
            container.unpack(archives)
            return find_logs(container, given)
        if not logs and container.name_log_beside():
            return find_logs(container, given)
    if not given.columns and (usual := _common_guess(logs)):
        logs, notes = find_logs(container, replace(given, columns=usual.guessed))
        return logs, [*(note for note in usual.notes if "for the steering" in note), *notes]
    if not logs:
        raise min(search.refusals, key=lambda error: isinstance(error, NoLogError), default=None) or InputError(
            f"{container.path} has no log of steering with it: a Donkey Car tub, a CSV or JSON file, or pictures with "
            f"the steering in their names or in folders called left, forward and right"
            f"{''.join(f'. {error}' for error in search.others[:1])}"
        )
    if len(logs) > 1:
        _check_alike(logs)
    return logs, [f"Passed over {refusal}" for refusal in search.refusals]
