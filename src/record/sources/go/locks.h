/* The mutexes that goroutines wait for, and who holds each.
 *
 * A goroutine whose stack passes through a critical section holds some lock. It is taken for the
 * holder of this one if that frame has its address, or if waiters stand at the same call of Lock.
 */
#pragma once

#include "record/sources/go/wait-site.h"

typedef struct _StkGoLocks StkGoLocks;
typedef struct _StkGoLock StkGoLock;

/* A frame that is within a critical section. */
typedef struct
{
  StkStackId callers;     /* of that frame */
  StkStackId whole_stack; /* what it does meanwhile */
  StkThreadId thread;
  guint64 lock_call;
  const StkGoLock *waits_for; /* nullable */
  const GArray *references;
  StkMemoryRange words; /* where it may keep the lock's address */
} StkGoHold;

StkGoLocks *stk_go_locks_new (StkGoProcess *process);
void stk_go_locks_free (StkGoLocks *self);

gboolean stk_go_locks_are_contended (StkGoLocks *self);

/* Appends the holds of @stack. @frames are the same frames with their stack pointers, or NULL if it
 * runs somewhere in @memory.
 */
void stk_go_locks_list_holds (StkGoLocks *self,
                              StkThreadId thread,
                              StkStackId stack,
                              const StkFrameList *frames,
                              StkMemoryRange memory,
                              GArray *holds);

/* Returns the lock, which lasts as long as @self; or NULL if there are too many. */
StkGoLock *stk_go_locks_add_waiter (StkGoLocks *self, const StkGoWaitSite *site, StkStackId stack);
/* @hold, which may be NULL, is what the waiter has got. */
void stk_go_locks_remove_waiter (StkGoLocks *self, StkGoLock *lock, const StkGoHold *hold);
/* Writes a piece of a wait. Its lock and holder are filled in here. */
void stk_go_locks_write_wait (StkGoLocks *self, StkGoLock *lock, StkWait wait);

/* Blames the waiting during @time on those who have @holds. */
void stk_go_locks_blame (StkGoLocks *self, const GArray *holds, StkStretch time);
void stk_go_locks_flush (StkGoLocks *self);
