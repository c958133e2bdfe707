"""`upgrade` rewrites old programs and data files in today's layout."""

from __future__ import annotations

from pyschema.executorch.data.map import open_data
from pyschema.executorch.data.save import data_image
from pyschema.executorch.format.container import FileKind, file_kind
from pyschema.executorch.format.writing import Image, Progress, save_images
from pyschema.executorch.program.file import open_to_rewrite
from pyschema.executorch.program.tensors import uses_constant_buffer
from pyschema.executorch.weights.embedding import UPGRADED, embedded_tensors
from pyschema.support.files import StrPath
from pyschema.support.mapping import map_file


def upgrade(source: StrPath, output: StrPath, *, progress: Progress | None = None) -> bool:
    """Write a .pte or .ptd file in today's layout. One that has it is copied, and False is returned."""
    kind = file_kind(source, FileKind.PROGRAM, FileKind.DATA)
    image, buffer = None, map_file(source)
    if kind is FileKind.DATA:
        with open_data(source) as data:
            if data.files[0].legacy:
                image = data_image(data, spare=UPGRADED if any(map(data.get_tensor_layout, data)) else b"")
    else:
        with open_to_rewrite(source) as pte:
            table = pte.program.constant_segment
            # If all constants are empty so is their segment, which the runtime then takes for a missing one.
            is_empty = table is not None and len(table.offsets) > 1 and not pte.segment(table.segment_index)
            if is_empty or uses_constant_buffer(pte.program):
                embedded, draft = embedded_tensors(pte), pte.draft()
                with draft.rearranging():
                    draft.embed(embedded)
                image = pte.image_for(output, draft)
            elif not pte.keeps_test_cases(output):
                buffer = pte.buffer
    save_images([(output, image or Image([0], [buffer], len(buffer)))], progress)
    return image is not None
