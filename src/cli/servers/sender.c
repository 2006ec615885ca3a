#include "config.h"

#include "cli/servers/sender.h"

#include <glib/gi18n.h>

#include "cli/cli.h"
#include "cli/servers/http.h"

#define MAX_QUEUED_BYTES (16U << 20)
/* Pyroscope refuses older ones by default. */
#define MAX_AGE_US G_TIME_SPAN_HOUR
/* Or one profile that the server chokes on would hold up all the others. */
#define MAX_REFUSALS 20
#define FIRST_PAUSE_US (500 * G_TIME_SPAN_MILLISECOND)
#define MAX_PAUSE_US (30 * G_TIME_SPAN_SECOND)
#define MAX_ASKED_PAUSE_S 300
#define TIME_TO_FINISH_US (5 * G_TIME_SPAN_SECOND)
#define NEWS_INTERVAL_US (10 * G_TIME_SPAN_MINUTE)

typedef struct
{
  GBytes *profile;
  gint64 from_us;
  gint64 until_us;
  guint n_refusals;
} Request;

struct _StkSender
{
  char *url;
  StkHttpClient *client;
  GThread *thread;

  GMutex mutex; /* for the rest */
  GCond has_changed;
  GQueue queue; /* of Request */
  gsize queued_bytes;
  gint64 deadline_us; /* G_MAXINT64 until the end */
  gint64 next_try_us;
  gint64 pause_us;
  gint64 next_news_us;
  gboolean has_told_of_problem;
  char *problem; /* the last one */
  guint64 n_sent;
  guint64 n_dropped;
  guint64 sent_bytes;
};

static void
free_request (gpointer request)
{
  g_bytes_unref (((Request *) request)->profile);
  g_free (request);
}

static gboolean
is_out_of_time (gpointer data)
{
  StkSender *self = data;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);

  return g_get_monotonic_time () >= self->deadline_us;
}

StkSender *
stk_sender_new (const StkEndpoint *endpoint, GError **error)
{
  StkSender *self = g_new0 (StkSender, 1);

  self->url = g_strdup (endpoint->url);
  self->deadline_us = G_MAXINT64;
  g_mutex_init (&self->mutex);
  g_cond_init (&self->has_changed);
  self->client = stk_http_client_new (endpoint->headers, is_out_of_time, self, error);
  if (self->client == NULL)
    g_clear_pointer (&self, stk_sender_free);
  return self;
}

static void
stop (StkSender *self, gint64 grace_us)
{
  g_mutex_lock (&self->mutex);
  self->deadline_us = g_get_monotonic_time () + grace_us;
  self->next_try_us = 0;
  g_cond_signal (&self->has_changed);
  g_mutex_unlock (&self->mutex);
  if (self->thread != NULL)
    g_thread_join (g_steal_pointer (&self->thread));
}

void
stk_sender_free (StkSender *self)
{
  stop (self, 0);
  g_clear_pointer (&self->client, stk_http_client_free);
  g_queue_clear_full (&self->queue, free_request);
  g_cond_clear (&self->has_changed);
  g_mutex_clear (&self->mutex);
  g_free (self->problem);
  g_free (self->url);
  g_free (self);
}

static Request *
pop_request (StkSender *self)
{
  Request *request = g_queue_pop_head (&self->queue);

  self->queued_bytes -= g_bytes_get_size (request->profile);
  return request;
}

static void
drop_oldest (StkSender *self, gint64 now_us)
{
  for (const Request *oldest;
       (oldest = g_queue_peek_head (&self->queue)) != NULL
       && (self->queued_bytes > MAX_QUEUED_BYTES || now_us - oldest->from_us > MAX_AGE_US);
       self->n_dropped++)
    free_request (pop_request (self));
}

/* Returns NULL at the end. */
static Request *
wait_for_request (StkSender *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);

  for (gint64 now_us; (now_us = g_get_monotonic_time ()) < self->deadline_us;)
    if (self->queue.length > 0 && now_us >= self->next_try_us)
      return pop_request (self);
    else if (self->queue.length > 0)
      g_cond_wait_until (&self->has_changed, &self->mutex,
                         MIN (self->next_try_us, self->deadline_us));
    else if (self->deadline_us == G_MAXINT64)
      g_cond_wait (&self->has_changed, &self->mutex);
    else
      break;
  return NULL;
}

static gboolean
may_succeed_later (long status)
{
  return status == 0 || status == 408 || status == 429 || status >= 500;
}

static void
put_back (StkSender *self, Request *request, gint64 asked_s)
{
  gint64 longest_us = self->deadline_us == G_MAXINT64 ? MAX_PAUSE_US : FIRST_PAUSE_US;

  /* The pauses are random, so that a fleet does not come back all at once. */
  self->pause_us = CLAMP (2 * self->pause_us, FIRST_PAUSE_US, longest_us);
  self->next_try_us =
      g_get_monotonic_time ()
      + MAX (g_random_int_range ((gint32) self->pause_us / 2, (gint32) self->pause_us),
             MIN (asked_s, MAX_ASKED_PAUSE_S) * G_TIME_SPAN_SECOND);
  g_queue_push_head (&self->queue, request);
  self->queued_bytes += g_bytes_get_size (request->profile);
}

/* Takes @request and the answer's problem. Returns what the user should hear, or NULL. */
static char *
settle (StkSender *self, Request *request, StkHttpAnswer answer)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);
  gboolean was_failing = self->has_told_of_problem;

  if (answer.problem == NULL)
    {
      self->n_sent++;
      self->sent_bytes += g_bytes_get_size (request->profile);
      self->pause_us = 0;
      self->has_told_of_problem = FALSE;
      free_request (request);
      return was_failing ? g_strdup_printf (_ ("Pushing works again. Dropped so far: %lu"),
                                            (gulong) self->n_dropped)
                         : NULL;
    }

  g_free (self->problem);
  self->problem = answer.problem;
  request->n_refusals += answer.status != 0;
  if (may_succeed_later (answer.status) && request->n_refusals < MAX_REFUSALS)
    put_back (self, request, answer.retry_after_s);
  else
    {
      self->n_dropped++;
      free_request (request);
    }

  if (g_get_monotonic_time () < self->next_news_us || self->deadline_us != G_MAXINT64)
    return NULL;
  self->next_news_us = g_get_monotonic_time () + NEWS_INTERVAL_US;
  self->has_told_of_problem = TRUE;
  return g_strdup_printf (_ ("Cannot push (%s). Profiles waiting: %u, dropped: %lu"), self->problem,
                          self->queue.length, (gulong) self->n_dropped);
}

static gpointer
send_requests (gpointer data)
{
  StkSender *self = data;

  for (Request *request; (request = wait_for_request (self)) != NULL;)
    {
      g_autofree char *url = g_strdup_printf (
          "%s&from=%" G_GINT64_FORMAT "&until=%" G_GINT64_FORMAT, self->url,
          request->from_us / G_USEC_PER_SEC,
          MAX (request->until_us, request->from_us + G_USEC_PER_SEC) / G_USEC_PER_SEC);
      g_autofree char *news =
          settle (self, request, stk_http_client_post (self->client, url, request->profile));

      if (news != NULL)
        stk_cli_note ("%s", news);
    }
  return NULL;
}

void
stk_sender_add (StkSender *self, GBytes *profile, gint64 from_us, gint64 until_us)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);

  drop_oldest (self, until_us);
  g_queue_push_tail (&self->queue,
                     g_memdup2 (&(Request){ profile, from_us, until_us }, sizeof (Request)));
  self->queued_bytes += g_bytes_get_size (profile);
  if (self->thread == NULL)
    self->thread = g_thread_new ("sender", send_requests, self);
  g_cond_signal (&self->has_changed);
}

void
stk_sender_finish (StkSender *self)
{
  g_autofree char *size = NULL;

  stop (self, TIME_TO_FINISH_US);
  self->n_dropped += self->queue.length;
  g_queue_clear_full (&self->queue, free_request);

  size = g_format_size_full (self->sent_bytes, G_FORMAT_SIZE_IEC_UNITS);
  if (self->n_dropped == 0)
    stk_cli_note (_ ("Profiles pushed: %lu (%s)"), (gulong) self->n_sent, size);
  else
    stk_cli_note (_ ("Profiles pushed: %lu (%s), dropped: %lu (%s)"), (gulong) self->n_sent, size,
                  (gulong) self->n_dropped,
                  self->problem != NULL ? self->problem : _ ("The server is too slow"));
}
