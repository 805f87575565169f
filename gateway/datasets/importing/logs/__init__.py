"""Other tools' logs, recognised by their shape and turned into plain rows."""

from collections.abc import Iterable, Iterator

from gateway.datasets.importing.faults import Fault
from gateway.datasets.importing.logs import chatgpt, langfuse, litellm, openai, otlp
from gateway.datasets.importing.records import Groups, Record
from gateway.wire import jsonio


def rows_of(records: Iterable[Record], depth: int, chosen_score: str | None = None) -> Iterator[Record]:
    """Those that need other records, as a batch's request needs its answer, come last."""
    with Groups() as groups:
        fuse = langfuse.Langfuse(groups, chosen_score)
        for record in records:
            try:
                jsonio.check_depth(record.row, depth)
            except jsonio.TooDeep:
                yield record.failing(Fault.TOO_LARGE)
            else:
                yield from _taken(record, groups, fuse)
        readers = {
            langfuse.KIND: fuse.rows,
            otlp.KIND: otlp.rows,
            openai.BATCH: openai.batch_rows,
            openai.STORED: openai.stored_rows,
        }
        for group in groups:
            yield from readers[group.kind](group)


def _taken(record: Record, groups: Groups, fuse: langfuse.Langfuse) -> Iterable[Record]:
    row = record.row
    if type(row) is not dict:
        return [record]
    if chatgpt.is_its(row):
        return chatgpt.rows_of(record._replace(kind=chatgpt.KIND))
    if otlp.is_its(row):
        return otlp.take(record._replace(kind=otlp.KIND), groups)
    if openai.is_batched(row):
        return openai.take_batch(record._replace(kind=openai.BATCH), groups)
    if openai.is_stored(row):
        return openai.take_stored(record._replace(kind=openai.STORED), groups)
    if litellm.is_its(row):
        return [litellm.row_of(record._replace(kind=litellm.KIND))]
    if langfuse.is_its(row):
        return fuse.take(record._replace(kind=langfuse.KIND))
    return [record]
