#include "record/sources/agent/wakeups/rows.h"

#include "record/session/clock.h"

#define LONG_WAIT (5 * STK_MILLISECOND)
#define ROW_INTERVAL (2 * STK_MILLISECOND)
#define ROW_BURST 2000
#define MAX_MERGED_SPAN (50 * STK_MILLISECOND)
#define N_OPEN_ROWS 4096

struct _StkWakeupRows
{
  StkBuilder *builder;
  GArray *earned_ns;           /* by thread: when its rows so far will have been paid for */
  StkWakeup open[N_OPEN_ROWS]; /* by a hash; one that is in the way is written */
};

StkWakeupRows *
stk_wakeup_rows_new (StkBuilder *builder)
{
  StkWakeupRows *self = g_new0 (StkWakeupRows, 1);

  self->builder = builder;
  self->earned_ns = g_array_new (FALSE, TRUE, sizeof (gint64));
  return self;
}

void
stk_wakeup_rows_free (StkWakeupRows *self)
{
  g_array_unref (self->earned_ns);
  g_free (self);
}

/* Whole microseconds make a much smaller capture. */
static gint64
round_down (gint64 time_ns)
{
  return time_ns - time_ns % STK_MICROSECOND;
}

static void
write_row (StkWakeupRows *self, StkWakeup row)
{
  gint64 end_ns = round_down (row.time_ns + row.span_ns);

  row.time_ns = round_down (row.time_ns);
  row.span_ns = end_ns - row.time_ns;
  row.lead_ns = round_down (row.lead_ns);
  row.wait_ns = row.count > 1 ? MIN (round_down (row.wait_ns), row.span_ns) : row.span_ns;
  row.flags |= row.count > 1 ? STK_WAKEUP_MERGED : 0;
  stk_builder_add_wakeup (self->builder, &row);
}

static gboolean
may_have_own_row (StkWakeupRows *self, const StkWakeup *wait)
{
  gint64 *earned_ns;

  if (wait->span_ns >= LONG_WAIT || (wait->flags & (STK_WAKEUP_START | STK_WAKEUP_END)))
    return TRUE;

  if (wait->thread >= self->earned_ns->len)
    g_array_set_size (self->earned_ns, wait->thread + 1);
  earned_ns = &g_array_index (self->earned_ns, gint64, wait->thread);
  if (*earned_ns > wait->time_ns + ROW_BURST * ROW_INTERVAL)
    return FALSE;
  *earned_ns = MAX (*earned_ns, wait->time_ns) + ROW_INTERVAL;
  return TRUE;
}

static gboolean
is_alike (const StkWakeup *a, const StkWakeup *b)
{
  return a->thread == b->thread && a->stack == b->stack && a->waker == b->waker
         && a->waker_stack == b->waker_stack && a->state == b->state && a->flags == b->flags;
}

void
stk_wakeup_rows_add (StkWakeupRows *self, const StkWakeup *wait)
{
  guint32 hash = (((wait->thread * 1021 + wait->waker) * 1021 + wait->stack) * 1021
                  + wait->waker_stack + wait->flags * 31 + wait->state)
                 * 0x9e3779b1U;
  StkWakeup *row = &self->open[(hash >> 16) % N_OPEN_ROWS];
  gint64 end_ns = wait->time_ns + wait->span_ns;

  if (may_have_own_row (self, wait))
    write_row (self, *wait);
  else if (row->count > 0 && is_alike (row, wait) && wait->time_ns >= row->time_ns
           && end_ns - row->time_ns < MAX_MERGED_SPAN)
    {
      row->span_ns = MAX (row->span_ns, end_ns - row->time_ns);
      row->wait_ns += wait->wait_ns;
      row->lead_ns = 0;
      row->count++;
    }
  else
    {
      if (row->count > 0)
        write_row (self, *row);
      *row = *wait;
    }
}

void
stk_wakeup_rows_flush (StkWakeupRows *self)
{
  for (StkWakeup *row = self->open; row < self->open + N_OPEN_ROWS; row++)
    if (row->count > 0)
      {
        write_row (self, *row);
        row->count = 0;
      }
}
