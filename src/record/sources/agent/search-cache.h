/* Agents search each file's code for bare system calls, which takes tens of milliseconds for a
 * program with large libraries. This keeps what they have found from one recording to the next, in
 * the user's cache folder. An entry is a hash of a file's inode and time of change, and names
 * nothing.
 */
#pragma once

#include <glib.h>

#include "protocol/region.h"

typedef struct _StkSearchCache StkSearchCache;

/* Fills in the region's table with what the agent at @agent_path has found before. */
StkSearchCache *stk_search_cache_open (StkRegion *region, const char *agent_path);
/* Saves the table if it has changed, and frees @self. No failure matters. */
void stk_search_cache_close (StkSearchCache *self);
