"""The exceptions that the standard library raises for a damaged archive."""

import lzma
import zipfile
import zlib
from compression.zstd import ZstdError

#: One for each compression method that `zipfile` reads. bzip2 and gzip raise `OSError`.
DECOMPRESSION_ERRORS = zipfile.BadZipFile, zlib.error, lzma.LZMAError, ZstdError, EOFError, OSError
