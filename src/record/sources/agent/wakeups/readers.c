#include "record/sources/agent/wakeups/readers.h"

#define N_CHANNELS 1024

typedef struct
{
  guint64 name;
  StkWakeup last_read;
  /* The writer may take the CPU from the read that woke it, and so report first. */
  StkWakeup wait; /* none if its count is 0 */
} Channel;

struct _StkReaders
{
  StkWakeupRows *rows;
  guint n_waits;
  Channel channels[N_CHANNELS]; /* by a hash; one that is in the way is forgotten */
};

StkReaders *
stk_readers_new (StkWakeupRows *rows)
{
  StkReaders *self = g_new0 (StkReaders, 1);

  self->rows = rows;
  return self;
}

void
stk_readers_free (StkReaders *self)
{
  g_free (self);
}

static gint64
get_end (const StkWakeup *row)
{
  return row->time_ns + row->span_ns;
}

static void
write_wait (StkReaders *self, Channel *channel)
{
  const StkWakeup *read = &channel->last_read;
  StkWakeup *wait = &channel->wait;

  if (wait->count == 0)
    return;

  if (read->thread != 0 && read->thread != wait->thread && get_end (read) > wait->time_ns)
    {
      wait->waker = read->thread;
      wait->waker_stack = read->stack;
      wait->lead_ns = CLAMP (get_end (wait) - read->time_ns, 0, wait->span_ns);
    }
  /* Of a write, the row tells nothing but the waker. */
  if (wait->waker != 0 || wait->state == STK_STATE_POLL)
    stk_wakeup_rows_add (self->rows, wait);
  wait->count = 0;
  self->n_waits--;
}

static Channel *
get_channel (StkReaders *self, guint64 name)
{
  Channel *channel = &self->channels[name / 2 % N_CHANNELS];

  if (channel->name != name)
    {
      write_wait (self, channel);
      *channel = (Channel){ name };
    }
  return channel;
}

void
stk_readers_add_read (StkReaders *self, guint64 channel, const StkWakeup *read)
{
  Channel *own = get_channel (self, channel);

  /* One that took longer than the whole wait is waiting for what the writer wrote next. */
  if (read->time_ns >= get_end (&own->wait)
      || (get_end (&own->last_read) > own->wait.time_ns && read->span_ns > own->wait.span_ns))
    write_wait (self, own);
  own->last_read = *read;
  write_wait (self, own);
}

void
stk_readers_add_wait (StkReaders *self, guint64 channel, const StkWakeup *wait)
{
  Channel *own = get_channel (self, channel);

  write_wait (self, own);
  own->wait = *wait;
  self->n_waits++;
}

void
stk_readers_flush (StkReaders *self, gint64 limit_ns)
{
  for (guint i = 0; i < N_CHANNELS && self->n_waits > 0; i++)
    if (get_end (&self->channels[i].wait) < limit_ns)
      write_wait (self, &self->channels[i]);
}
