/* Files from the debuginfod servers in DEBUGINFOD_URLS. Thread-safe.
 *
 * libdebuginfod brings in curl and TLS, which take longer to load than a short recording, so it is
 * loaded only when there is something to ask.
 */
#pragma once

#include <gio/gio.h>

typedef enum
{
  STK_DOWNLOAD_DEBUG_FILE,
  STK_DOWNLOAD_BINARY,
} StkDownloadKind;

/* Returns the file's path in debuginfod's cache, or NULL. Gives up, within a second, when it is
 * cancelled or no data has come for @timeout_ms; the latter sets @timed_out. */
char *stk_download (StkDownloadKind kind,
                    const char *build_id,
                    guint timeout_ms,
                    GCancellable *cancellable,
                    gboolean *timed_out);
