/* A binary's debug file may lie in a dozen places, and a file of the right name may be of another
 * build. This holds where to look; what is found is checked by its build id or checksum.
 *
 * The system's /usr/lib/debug is always searched, and debuginfod is asked only on request: it
 * learns the build ids, and distributions set DEBUGINFOD_URLS for everyone. Set a search up on one
 * thread; from then on any thread may use it.
 */
#pragma once

#include "symbols/download.h"

typedef struct _StkDebugSearch StkDebugSearch;

StkDebugSearch *stk_debug_search_new (void);
StkDebugSearch *stk_debug_search_ref (StkDebugSearch *self);
void stk_debug_search_unref (StkDebugSearch *self);

/* Adds a folder of binaries and debug files, in any layout and under any names. */
void stk_debug_search_add_folder (StkDebugSearch *self, const char *folder);

/* Sets a copy of another machine's file system, to be tried before this machine's. */
void stk_debug_search_set_sysroot (StkDebugSearch *self, const char *sysroot);

#define STK_DOWNLOAD_TIMEOUT_MS 10000

/* Turns debuginfod on. It may stay silent about one file for @timeout_ms. @tell may be NULL. */
void stk_debug_search_allow_downloads (StkDebugSearch *self,
                                       guint timeout_ms,
                                       StkDownloadNewsFunc tell,
                                       gpointer data);
gboolean stk_debug_search_may_download (StkDebugSearch *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkDebugSearch, stk_debug_search_unref)
