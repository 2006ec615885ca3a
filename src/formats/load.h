/* Opens a profile of any format, which is told by the file's content.
 *
 * These block, and any thread may call them. @options may be NULL. A file that is cut short gives
 * what it holds, marked as truncated, or an error with the offset. Messages name the file.
 */
#pragma once

#include "formats/format.h"

/* A @path of "-" is standard input. */
StkProfile *stk_load_path (const char *path,
                           const StkLoadOptions *options,
                           GCancellable *cancellable,
                           GError **error);
StkProfile *stk_load_file (GFile *file,
                           const StkLoadOptions *options,
                           GCancellable *cancellable,
                           GError **error);
/* Here messages name no file. */
StkProfile *stk_load_bytes (GBytes *bytes,
                            const StkLoadOptions *options,
                            GCancellable *cancellable,
                            GError **error);
