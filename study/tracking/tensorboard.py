"""A folder of TensorBoard's event files for each trial."""

import re
import time
import uuid
from pathlib import Path

from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from study.tracking.runs import Points, Run, Tracker


class TensorBoard(Tracker):
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: dict[str, Path] = {}
        self._sent: dict[str, Points] = {}
        self._runs = {path.name.rpartition(" ")[2]: path for path in folder.glob("*")}

    def send(self, run: Run) -> None:
        trial_id, summaries = run.task.trial_id, []
        if trial_id not in self._sent:
            self._open(run)
        sent = self._sent[trial_id]
        if not sent:
            summaries.append((0, hparams_pb(run.task.values, trial_id)))
        new = run.missing_from(sent)
        for (name, step), value in sorted(new.items(), key=lambda point: point[0][1]):
            summaries.append((step, Summary(value=[Summary.Value(tag=name, simple_value=value)])))
        if summaries:
            self._files[trial_id].parent.mkdir(parents=True, exist_ok=True)
            with self._files[trial_id].open("ab") as file:
                for step, summary in summaries:
                    event = Event(wall_time=time.time(), step=step, summary=summary)
                    RecordWriter(file).write(event.SerializeToString())
            sent.update(new | {("", 0): 0})

    def _open(self, run: Run) -> None:
        """Found by its id, since a config's label changes with its study's space."""
        trial_id = run.task.trial_id
        name = re.sub(r"[^\w=,+. -]", "_", run.name)[:50].lstrip(".")
        folder = self._runs.get(trial_id) or self._folder / f"{name} {trial_id}"
        self._sent[trial_id] = {
            (value.tag, event.step): value.simple_value
            for path in sorted(folder.glob("events.out.tfevents.*"))
            for event in LegacyEventFileLoader(str(path)).Load()
            for value in event.summary.value
        }
        # A file of its own, since a kill may have cut the last one short.
        self._files[trial_id] = folder / f"events.out.tfevents.{time.time_ns()}.{uuid.uuid4().hex}"
