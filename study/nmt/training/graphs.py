"""A training step as CUDA graphs, one for each shape of batch. Each replays in one launch."""

import warnings
from collections.abc import Callable

import torch

from study.nmt.batches import Batch


class CaptureFailed(RuntimeError):
    """It may have left CUDA unusable in this process."""


class CapturedStep:
    """The first batch of a shape runs eagerly, the second is captured, and later ones replay.

    The eager run makes what a capture cannot: the optimizer's state, and the libraries' handles.
    A step leaves no tensor behind, so all the graphs share their memory, and run in any order.
    """

    def __init__(self, step: Callable[[Batch], None], device: torch.device) -> None:
        self._step, self._device = step, device
        self._stream, self._pool = torch.cuda.Stream(device), torch.cuda.graph_pool_handle()
        self._seen: set[tuple[int, ...]] = set()
        self._graphs: dict[tuple[int, ...], tuple[torch.cuda.CUDAGraph, Batch]] = {}

    def __call__(self, batch: Batch) -> None:
        """The first batch given to a graph becomes its input, and is overwritten by later ones."""
        shape = (*batch.source_BS.shape, *batch.target_BT.shape)
        with torch.cuda.device(self._device):
            if shape not in self._seen:
                self._seen.add(shape)
                self._warm_up(batch)
            elif shape not in self._graphs:
                self._graphs[shape] = self._capture(batch), batch
                self._graphs[shape][0].replay()  # a capture runs nothing
            else:
                graph, inputs = self._graphs[shape]
                inputs.source_BS.copy_(batch.source_BS)
                inputs.previous_BT.copy_(batch.previous_BT)
                inputs.target_BT.copy_(batch.target_BT)
                graph.replay()

    def _warm_up(self, batch: Batch) -> None:
        """On the stream of the capture, since cuBLAS keeps a workspace for each stream."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "This instance was constructed with capturable=True")
            self._step(batch)
        torch.cuda.current_stream().wait_stream(self._stream)

    def _capture(self, batch: Batch) -> torch.cuda.CUDAGraph:
        graph = torch.cuda.CUDAGraph()
        try:
            with torch.cuda.graph(graph, pool=self._pool, stream=self._stream):
                self._step(batch)
        except RuntimeError as error:
            raise CaptureFailed(str(error)) from error
        return graph
