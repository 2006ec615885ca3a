/* Distributions strip their binaries, and serve the debug files through debuginfod. This fetches
 * them from the servers in DEBUGINFOD_URLS. Thread-safe.
 *
 * libdebuginfod brings in curl and TLS, which take longer to load than a short recording, so it is
 * loaded only when there is something to ask.
 */
#pragma once

#include <gio/gio.h>

/* Gets a line for the user about a download. Any thread may call it. */
typedef void (*StkDownloadNewsFunc) (const char *line, gpointer data);

typedef enum
{
  STK_DOWNLOAD_DEBUG_FILE,
  STK_DOWNLOAD_BINARY,
} StkDownloadKind;

typedef struct
{
  guint timeout_ms; /* 0 if downloads are not allowed */
  StkDownloadNewsFunc tell;
  gpointer data;
  gint has_given_up; /* atomic; one timeout is enough, however many files are left */
} StkDownloader;

/* Returns the file's path in debuginfod's cache, or NULL. Gives up, within a second, when it is
 * cancelled or no data has come for the timeout. @name is for people. */
char *stk_download (StkDownloader *self,
                    StkDownloadKind kind,
                    const char *build_id,
                    const char *name,
                    GCancellable *cancellable);
