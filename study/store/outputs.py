"""A trial's translations, sentence statistics and sample attention maps, as one Parquet file."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from study.metrics.translation import Scored

# One row for each split, metric or the maps, so that a reader decodes only what it asks for.
_SCHEMA = pa.schema(
    [
        ("name", pa.string()),
        ("texts", pa.list_(pa.string())),
        ("width", pa.int32()),
        ("numbers", pa.list_(pa.float64())),
    ]
)


@dataclass
class Outputs:
    hypotheses: dict[str, list[str]] = field(default_factory=dict)  # by split
    statistics: dict[str, NDArray[np.float64]] = field(default_factory=dict)  # by metric
    maps: list[dict[str, Any]] = field(default_factory=list)

    def add_statistics(self, split: str, scores: Mapping[str, Scored]) -> None:
        for metric, scored in scores.items():
            self.statistics[f"{split}_{metric}"] = np.array(scored.statistics, float)

    def to_bytes(self) -> bytes:
        rows: list[dict[str, Any]] = [{"name": "maps", "texts": [*map(json.dumps, self.maps)]}]
        rows += [{"name": split, "texts": lines} for split, lines in self.hypotheses.items()]
        rows += [
            {"name": metric, "width": numbers.shape[1], "numbers": numbers.ravel()}
            for metric, numbers in self.statistics.items()
        ]
        sink = pa.BufferOutputStream()
        pq.write_table(pa.Table.from_pylist(rows, _SCHEMA), sink, compression="zstd")
        return bytes(sink.getvalue())

    @classmethod
    def from_bytes(cls, content: bytes, texts: bool = True, numbers: bool = True) -> Self:
        columns = (
            ["name", "width"] + (["texts"] if texts else []) + (["numbers"] if numbers else [])
        )
        table = pq.ParquetFile(pa.BufferReader(content)).read(columns, use_threads=False)
        outputs = cls()
        for row, name in enumerate(table["name"].to_pylist()):
            if width := table["width"][row].as_py():
                if numbers:
                    values = table["numbers"][row].values
                    flat = np.frombuffer(values.buffers()[1], np.float64)
                    flat = flat[values.offset : values.offset + len(values)]
                    outputs.statistics[name] = flat.reshape(-1, width).copy()
            elif texts and name == "maps":
                outputs.maps = [*map(json.loads, table["texts"][row].as_py())]
            elif texts:
                outputs.hypotheses[name] = table["texts"][row].as_py()
        return outputs
