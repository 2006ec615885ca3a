/* Where binaries and their separate debug files are looked for.
 *
 * The system's /usr/lib/debug is always searched, and debuginfod is asked only when the user has
 * set DEBUGINFOD_URLS. Set a search up on one thread; from then on any thread may use it.
 */
#pragma once

#include <gio/gio.h>

typedef struct _StkDebugSearch StkDebugSearch;

StkDebugSearch *stk_debug_search_new (void);
StkDebugSearch *stk_debug_search_ref (StkDebugSearch *self);
void stk_debug_search_unref (StkDebugSearch *self);

/* Adds a folder of binaries and debug files, in any layout and under any names. */
void stk_debug_search_add_folder (StkDebugSearch *self, const char *folder);

/* Sets a copy of another machine's file system, to be tried before this machine's. */
void stk_debug_search_set_sysroot (StkDebugSearch *self, const char *sysroot);

/* Sets how long debuginfod may stay silent about one file. 0 turns debuginfod off. */
void stk_debug_search_set_timeout (StkDebugSearch *self, guint timeout_ms);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkDebugSearch, stk_debug_search_unref)
