/* One leak check of one process: pauses it, finds its blocks and its roots, and marks. Nothing of
 * what is read outlasts the check.
 */
#pragma once

#include "profile/rows.h"
#include "protocol/region.h"

#include <sys/types.h>

#define STK_NO_SLOT G_MAXUINT32

/* One of the program's mappings, or a thread, whose range starts at its descriptor. */
typedef struct
{
  StkAddressRange range;
  StkLoss loss; /* without bytes unless the last check found it lost */
  StkMappingKind kind;
} StkHolding;

typedef struct
{
  guint32 slot;
  guint32 owner_slot; /* itself, unless it hangs from another lost block; or STK_NO_SLOT */
} StkLostBlock;

typedef struct
{
  StkRegion *region;
  guint64 image;
  pid_t pid;
  const StkLayoutMessage *layout;
  pid_t waiting_tid; /* that stands still already; or 0 */
  StkThreadRoots waiting;
  GTree *mappings; /* of StkHolding, as keys */
  GTree *threads;
  /* The size that was asked for the block in a slot, or -1. */
  gint64 (*get_size) (gpointer data, guint32 slot);
  gpointer data;
} StkLeakQuery;

/* Fills @lost with StkLostBlock, and gives lost holdings their bytes. */
StkLeakCheck stk_leak_check_run (const StkLeakQuery *query, GArray *lost);
