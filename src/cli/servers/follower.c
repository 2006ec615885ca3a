#include "cli/servers/follower.h"

#include "base/memory-limits.h"
#include "capture/reader.h"

/* This memory is taken from a server, so it is less than a reader may use. */
#define LIMIT_BYTES ((guint64) 128 << 20)
#define MACHINE_PER_LIMIT 16

struct _StkFollower
{
  StkFollowFunc func;
  gpointer data;
  GThread *thread;
  GAsyncQueue *queue; /* of GBytes; empty ones end it */

  GMutex mutex; /* for the rest */
  GCond has_grown;
  gboolean is_over;
  StkBuilder *builder;
  StkCaptureReader *reader;
  StkCondenser *condenser;
};

StkFollower *
stk_follower_new (StkFollowFunc func, gpointer data)
{
  StkFollower *self = g_new0 (StkFollower, 1);

  self->func = func;
  self->data = data;
  self->queue = g_async_queue_new_full ((GDestroyNotify) g_bytes_unref);
  g_mutex_init (&self->mutex);
  g_cond_init (&self->has_grown);
  self->builder = stk_builder_new ();
  self->reader = stk_capture_reader_new (self->builder);
  self->condenser = stk_condenser_new (
      self->builder, MIN (LIMIT_BYTES, stk_memory_get_limit () / MACHINE_PER_LIMIT));
  return self;
}

void
stk_follower_free (StkFollower *self)
{
  stk_follower_finish (self);
  stk_condenser_free (self->condenser);
  stk_capture_reader_free (self->reader);
  stk_builder_free (self->builder);
  g_cond_clear (&self->has_grown);
  g_mutex_clear (&self->mutex);
  g_async_queue_unref (self->queue);
  g_free (self);
}

static gpointer
follow (gpointer data)
{
  StkFollower *self = data;

  for (;;)
    {
      g_autoptr (GBytes) bytes = g_async_queue_pop (self->queue);
      g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);
      g_autoptr (GError) error = NULL;

      if (g_bytes_get_size (bytes) == 0)
        return NULL;
      if (!stk_capture_reader_feed (self->reader, g_bytes_get_data (bytes, NULL),
                                    g_bytes_get_size (bytes), &error))
        stk_builder_add_notice (self->builder, "damaged", error->message, NULL);
      stk_condenser_update (self->condenser, 0);
      self->func (self->data, self->builder, self->condenser);
      g_cond_broadcast (&self->has_grown);
    }
}

void
stk_follower_take (StkFollower *self, GBytes *bytes)
{
  g_return_if_fail (g_bytes_get_size (bytes) > 0);

  if (self->thread == NULL)
    self->thread = g_thread_new ("follower", follow, self);
  g_async_queue_push (self->queue, g_bytes_ref (bytes));
}

void
stk_follower_finish (StkFollower *self)
{
  if (self->thread != NULL)
    {
      g_async_queue_push (self->queue, g_bytes_new (NULL, 0));
      g_thread_join (g_steal_pointer (&self->thread));
    }
  g_mutex_lock (&self->mutex);
  self->is_over = TRUE;
  g_cond_broadcast (&self->has_grown);
  g_mutex_unlock (&self->mutex);
}

void
stk_follower_visit (StkFollower *self, gint64 time_ns, StkFollowFunc func, gpointer data)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);

  while (!self->is_over && stk_builder_get_info (self->builder)->duration_ns < time_ns)
    g_cond_wait (&self->has_grown, &self->mutex);
  func (data, self->builder, self->condenser);
}
