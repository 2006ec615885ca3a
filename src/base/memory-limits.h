/* A program that runs out of memory aborts, or is killed without a word. Stoker would rather
 * refuse, so it looks at what is left: on the machine, under “ulimit -v”, and in its control group.
 */
#pragma once

#include <glib.h>

typedef struct
{
  guint64 mapped_bytes;
  guint64 own_bytes; /* resident, without the pages of files */
} StkMemoryUse;

/* It also makes malloc frugal with address space, if that is limited. */
StkMemoryUse stk_memory_get_use (void);
/* Tables grow by doubling, so there must be room for as much again as was taken since @start, and
 * for @size bytes.
 */
gboolean stk_memory_has_room (StkMemoryUse start, guint64 size);

/* The lowest of the limits. */
guint64 stk_memory_get_limit (void);
/* Whether a control group has a limit, at which the kernel kills and no allocation fails. */
gboolean stk_memory_has_deadly_limit (void);
