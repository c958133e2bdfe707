"""Rewriting old programs and data files in today's layout."""

from __future__ import annotations

from pyschema.executorch.data.map import open_data
from pyschema.executorch.data.save import data_image
from pyschema.executorch.format.container import FileKind, in_file, kind_of
from pyschema.executorch.format.writing import Image, Progress, save_images
from pyschema.executorch.program.file import ProgramFile, open_to_rewrite
from pyschema.executorch.program.tensor_names import embedded_weights
from pyschema.executorch.program.tensors import uses_constant_buffer
from pyschema.executorch.weights.embedding import UPGRADED, as_embedded, constant_alignment
from pyschema.support.files import StrPath
from pyschema.support.mapping import map_file


def upgrade(source: StrPath, output: StrPath, *, progress: Progress | None = None) -> bool:
    """Write a .pte or .ptd file in today's layout. One that has it is copied, and False is returned."""
    image, buffer = None, map_file(source)
    with in_file(source):
        kind = kind_of(buffer, FileKind.PROGRAM, FileKind.DATA)
    if kind is FileKind.DATA:
        with open_data(source) as data:
            if data.files[0].legacy:
                image = data_image(data, spare=UPGRADED if any(map(data.get_tensor_layout, data)) else b"")
    else:
        with open_to_rewrite(source) as pte:
            if uses_constant_buffer(pte.program) or _has_only_empty_constants(pte):
                embedded, draft = as_embedded(embedded_weights(pte), constant_alignment(pte)), pte.draft()
                with draft.rearranging():
                    draft.embed(embedded)
                image = pte.image_for(output, draft)
            elif not pte.keeps_test_cases(output):
                buffer = pte.buffer
    save_images([(output, image or Image([0], [buffer], len(buffer)))], progress)
    return image is not None


def _has_only_empty_constants(pte: ProgramFile) -> bool:
    """Whether all constants are empty.

    The exporter then writes a segment without bytes, which the runtime takes for a missing one.
    """
    table = pte.program.constant_segment
    return table is not None and len(table.offsets) > 1 and not pte.segment(table.segment_index)
