"""Save and open a .moe file.

The records are imported on first use, because defining their classes would slow the launch.
"""

import os
import zipfile
from dataclasses import replace
from pathlib import Path

from moe_studio import __version__
from moe_studio.common.archives import DECOMPRESSION_ERRORS
from moe_studio.common.errors import InputError
from moe_studio.common.records import JsonObject, NewerVersionError
from moe_studio.common.tasks import Task
from moe_studio.experiment.history import mark_saved
from moe_studio.project.archive import ArchiveReader, UnreadableProjectError, write_archive
from moe_studio.project.contents import Project
from moe_studio.project.format_1 import migrate_format_1
from moe_studio.project.format_2 import migrate_format_2
from moe_studio.project.memory_budget import MemoryBudgetError
from moe_studio.project.records import FORMAT


def save_project(project: Project, path: Path, is_autosave: bool = False) -> Task[Path]:
    """Write `project` to `path`. Its runs count as saved by the user, unless `is_autosave`."""
    from moe_studio.project.encode import encode_project

    if not is_autosave:
        project = replace(project, history=mark_saved(project.history))
    record = yield from encode_project(project)
    manifest = {"format": FORMAT, "written_by": f"MoE Studio {__version__}"}
    yield from write_archive(path, record, manifest)
    return path


def open_project(path: Path) -> Task[Project]:
    """Read the project of any supported format at `path`, or raise `InputError`."""
    from moe_studio.project.decode import decode_project

    try:
        stream = path.open("rb")
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}.") from None
    try:
        with stream, zipfile.ZipFile(stream) as archive:
            reader = ArchiveReader(path.name, archive, os.fstat(stream.fileno()).st_size)
            document = yield from _read_migrated_document(path.name, reader)
        return (yield from decode_project(document))
    except UnreadableProjectError:
        raise
    except MemoryBudgetError as error:
        raise InputError(f"{path.name} is too large: {error}.") from None
    except NewerVersionError as error:
        raise _create_newer_version_error(path.name, f"“{str(error)[:40]}”") from None
    except DECOMPRESSION_ERRORS:
        raise InputError(f"{path.name} is cut off or damaged, or is not a project.") from None
    # Any other error means that the contents of the file are inconsistent.
    except ValueError, LookupError, TypeError, AttributeError, RuntimeError, ArithmeticError:
        raise InputError(f"{path.name} is not a project as MoE Studio writes them.") from None


def _read_migrated_document(file_name: str, reader: ArchiveReader) -> Task[JsonObject]:
    """Return the document in `reader`, migrated to the current format."""
    yield from reader.read_manifest()
    file_format = reader.manifest["format"]
    if file_format > FORMAT:
        raise _create_newer_version_error(file_name, f"project format {file_format}")
    if file_format == 1:
        document = yield from migrate_format_1(reader)
    else:
        document = yield from reader.read_document()
    return migrate_format_2(document) if file_format <= 2 else document


def _create_newer_version_error(file_name: str, unknown_feature: str) -> UnreadableProjectError:
    return UnreadableProjectError(
        f"{file_name} is from a newer version of MoE Studio: it has {unknown_feature}, which "
        f"version {__version__} does not know. Open it with a newer version."
    )
