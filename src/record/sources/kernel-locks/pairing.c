#include "record/sources/kernel-locks/pairing.h"

#include "base/hash-index.h"

struct _StkPairing
{
  StkBuilder *builder;
  StkLockTotals *totals;
  GHashTable *open; /* the first StkContentionEvent of each wait */
};

/* All idle tasks have the same tid, but each stays on its CPU. */
static guint64
get_task (const StkContentionEvent *event)
{
  return event->tid != 0 ? event->tid : (guint64) (event->cpu + 1) << 32;
}

static guint
hash_event (gconstpointer event)
{
  return (guint) stk_hash_mix (get_task (event), ((const StkContentionEvent *) event)->address);
}

static gboolean
is_same_wait (gconstpointer a, gconstpointer b)
{
  const StkContentionEvent *first = a;
  const StkContentionEvent *second = b;

  return first->address == second->address && get_task (first) == get_task (second);
}

StkPairing *
stk_pairing_new (StkBuilder *builder, StkLockTotals *totals)
{
  StkPairing *self = g_new (StkPairing, 1);

  *self = (StkPairing){ builder, totals,
                        g_hash_table_new_full (hash_event, is_same_wait, g_free, NULL) };
  return self;
}

void
stk_pairing_free (StkPairing *self)
{
  g_hash_table_unref (self->open);
  g_free (self);
}

static const char *
get_kind (StkContentionFlags flags)
{
  gboolean has_sides = (flags & (STK_CONTENTION_READ | STK_CONTENTION_WRITE)) != 0;

  if (flags & STK_CONTENTION_MUTEX)
    return "mutex";
  if (flags & STK_CONTENTION_PERCPU)
    return "percpu-rwsem";
  if (flags & STK_CONTENTION_RT)
    return has_sides ? "rt-rwlock" : "rt-mutex";
  if (flags & STK_CONTENTION_SPIN)
    return has_sides ? "rwlock" : "spinlock";
  return has_sides ? "rwsem" : "semaphore";
}

static StkWaitEvent
get_event (StkContentionFlags flags)
{
  if (flags & STK_CONTENTION_SPIN)
    return STK_WAIT_SPIN;
  return (flags & STK_CONTENTION_READ) ? STK_WAIT_SLEEP_SHARED : STK_WAIT_SLEEP_EXCLUSIVE;
}

static void
add_wait (StkPairing *self, const StkContentionEvent *begin, gint64 end_ns, StkWaitFlags flags)
{
  gint64 wait_ns = MAX (end_ns - begin->time_ns, 0);
  StkLock lock = {
    .address = begin->address,
    .type = STK_LOCK_KERNEL,
    .kind = stk_builder_intern (self->builder, get_kind (begin->flags)),
  };
  StkWait wait = {
    .time_ns = begin->time_ns,
    .span_ns = wait_ns,
    .wait_ns = wait_ns,
    .longest_ns = wait_ns,
    .count = 1,
    .stack = begin->stack,
    .thread = begin->thread,
    .event = get_event (begin->flags),
    .flags = flags,
  };

  stk_lock_totals_add_wait (self->totals, stk_lock_totals_open (self->totals, &lock), &wait);
}

void
stk_pairing_begin (StkPairing *self, const StkContentionEvent *event)
{
  StkContentionEvent *first = g_hash_table_lookup (self->open, event);

  if (first == NULL)
    g_hash_table_add (self->open, g_memdup2 (event, sizeof *event));
  else if (first->flags & event->flags & STK_CONTENTION_MUTEX)
    first->flags &= event->flags;
  else
    *first = *event;
}

void
stk_pairing_end (StkPairing *self, const StkContentionEvent *event)
{
  g_autofree StkContentionEvent *first = NULL;

  if (g_hash_table_steal_extended (self->open, event, (gpointer *) &first, NULL))
    add_wait (self, first, event->time_ns, 0);
}

void
stk_pairing_forget (StkPairing *self)
{
  g_hash_table_remove_all (self->open);
}

void
stk_pairing_finish (StkPairing *self, gint64 time_ns)
{
  const StkContentionEvent *first;
  GHashTableIter iter;

  g_hash_table_iter_init (&iter, self->open);
  while (g_hash_table_iter_next (&iter, (gpointer *) &first, NULL))
    if (!(first->flags & STK_CONTENTION_SPIN))
      add_wait (self, first,
                MIN (time_ns, stk_builder_peek (self->builder)->threads[first->thread].end_ns),
                STK_WAIT_UNFINISHED);
  stk_pairing_forget (self);
}
