#include "cli/servers/pusher.h"

#include "cli/servers/follower.h"
#include "cli/servers/sender.h"
#include "cli/servers/stretch.h"

struct _StkPusher
{
  gint64 interval_ns;
  StkFollower *follower;
  StkSender *sender;
  gint64 pushed_ns; /* the last stretch's end */
  gint64 pushed_us; /* the same, since 1970 */
};

static void
push (StkPusher *self, StkBuilder *builder, StkCondenser *condenser, gboolean is_last)
{
  gint64 time_ns = stk_builder_get_info (builder)->duration_ns;
  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);
  gint64 last_event_ns = profile->info.duration_ns;
  g_autoptr (GPtrArray) files = NULL;
  StkStretchTimes times = { .until_us = g_get_real_time (), .is_last = is_last };

  /* The date is read anew each time, as it may be set or the machine suspended. Short of that, a
   * stretch starts where the last one ended.
   */
  times.from_us = times.until_us - (time_ns - self->pushed_ns) / 1000;
  if (ABS (times.from_us - self->pushed_us) < G_USEC_PER_SEC && self->pushed_us < times.until_us)
    times.from_us = self->pushed_us;
  self->pushed_ns = time_ns;
  self->pushed_us = times.until_us;

  files = stk_stretch_encode (profile, &times);
  for (guint i = 0; i < files->len; i++)
    stk_sender_add (self->sender, g_bytes_ref (files->pdata[i]), times.from_us, times.until_us);
  g_clear_pointer (&profile, stk_profile_unref);
  stk_condenser_forget_before (condenser, last_event_ns + 1);
}

static void
follow (gpointer data, StkBuilder *builder, StkCondenser *condenser)
{
  StkPusher *self = data;

  if (stk_builder_get_info (builder)->duration_ns / self->interval_ns
      > self->pushed_ns / self->interval_ns)
    push (self, builder, condenser, FALSE);
}

StkPusher *
stk_pusher_new (const StkEndpoint *endpoint, gint64 interval_ns, GError **error)
{
  StkSender *sender;
  StkPusher *self;

  g_return_val_if_fail (endpoint != NULL && interval_ns > 0, NULL);

  if ((sender = stk_sender_new (endpoint, error)) == NULL)
    return NULL;
  self = g_new (StkPusher, 1);
  *self = (StkPusher){ interval_ns, stk_follower_new (follow, self), sender };
  return self;
}

void
stk_pusher_free (StkPusher *self)
{
  stk_follower_free (self->follower);
  stk_sender_free (self->sender);
  g_free (self);
}

void
stk_pusher_take (StkPusher *self, GBytes *bytes)
{
  stk_follower_take (self->follower, bytes);
}

static void
push_last (gpointer self, StkBuilder *builder, StkCondenser *condenser)
{
  push (self, builder, condenser, TRUE);
}

void
stk_pusher_finish (StkPusher *self)
{
  stk_follower_finish (self->follower);
  stk_follower_visit (self->follower, 0, push_last, self);
  stk_sender_finish (self->sender);
}
