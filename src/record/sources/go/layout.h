/* The fields of Go's goroutines and threads move with every release, and most programs are
 * stripped. But each has a description of those structures for its collector, with the names and
 * offsets of their fields. This reads them there, so no version needs a table.
 */
#pragma once

#include <glib.h>

#include "runtimes/memory.h"

/* No field that is needed lies further into its structure. */
#define STK_GO_MAX_PREFIX 1024

/* A goroutine's status, without the bit that says that the collector is scanning it. */
typedef enum
{
  STK_GO_RUNNABLE = 1,
  STK_GO_RUNNING = 2,
  STK_GO_IN_SYSTEM_CALL = 3, /* or in C */
  STK_GO_WAITING = 4,
  STK_GO_DEAD = 6,
  STK_GO_LEAKED = 10, /* it waits, and nothing can wake it */
} StkGoStatus;

/* Offsets in the runtime's `g` and `m`. */
typedef struct
{
  struct
  {
    guint32 stack, m, sched, syscallsp, syscallpc, atomicstatus, goid, tracking_seq, startpc;
    guint32 link;   /* within sched */
    guint32 prefix; /* that holds them all */
  } g;
  struct
  {
    guint32 g0, procid, gsignal, curg, id, new_sigstack, alllink, vdso_sp, vdso_pc;
  } m;
} StkGoLayout;

/* Where code will go on. An sp of 0 is nowhere. */
typedef struct
{
  guint64 sp;
  guint64 pc;
  guint64 link; /* the register, in a function that has no frame yet; else 0 */
} StkGoPlace;

/* A goroutine, or one of the two stacks that a thread has for itself. */
typedef struct
{
  StkMemoryRange stack;
  guint64 thread;   /* the `m` that runs it, or 0 */
  StkGoPlace saved; /* when it last left its stack */
  StkGoPlace call;  /* of the system call or C function that it is in */
  guint64 id;
  guint64 start_pc;
  StkGoStatus status;
  guint8 turn; /* changes whenever it stops running */
} StkGoroutine;

/* Fails unless @type is the address of the description of `runtime.g`. */
gboolean stk_go_layout_read (StkGoLayout *self, const StkMemory *memory, guint64 type);

/* @bytes are the layout's prefix of a `g`. */
StkGoroutine stk_goroutine_parse (const StkGoLayout *layout, const guint8 *bytes);
gboolean stk_goroutine_read (StkGoroutine *self,
                             const StkGoLayout *layout,
                             const StkMemory *memory,
                             guint64 address);

static inline guint64
stk_goroutine_get_top (const StkGoroutine *self)
{
  return self->stack.address + self->stack.size;
}
