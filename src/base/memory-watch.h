/* Tells when a load is about to run out of memory, so that it can fail with a message rather than
 * abort or be killed. Tables grow by doubling, so there must be room for as much again as the load
 * has taken, both in the machine's memory and under the process's limit.
 */
#pragma once

#include <glib.h>

typedef struct
{
  guint64 mapped_bytes;
  guint64 own_bytes; /* resident, without the pages of files */
} StkMemoryUse;

StkMemoryUse stk_memory_start_watch (void);
/* @size bytes must fit too, in the room that doubling needs. */
gboolean stk_memory_has_room (StkMemoryUse start, guint64 size);
