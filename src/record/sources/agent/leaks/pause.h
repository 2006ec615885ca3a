/* A running thread could move a pointer from memory that is still to be read to memory that has
 * been. So all threads wait in the agent's signal handler, which also shows their registers.
 */
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "protocol/region.h"

typedef struct
{
  StkRegion *region;
  pid_t pid;
  GArray *tids; /* by their places in the region */
  gboolean awaits_main_thread;
} StkPause;

/* Holds all threads but @waiting_tid, which may be 0. Clear it whether or not that succeeds. */
gboolean
stk_pause_begin (StkPause *self, StkRegion *region, guint64 image, pid_t pid, pid_t waiting_tid);
/* Adds the StkThreadRoots of each. Returns whether all are past their start. */
gboolean stk_pause_list_roots (const StkPause *self, GArray *roots);
/* Whether no thread has tired of waiting. */
gboolean stk_pause_has_held (const StkPause *self);
void stk_pause_clear (StkPause *self);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (StkPause, stk_pause_clear)
