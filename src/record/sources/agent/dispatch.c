#include "record/sources/agent/dispatch.h"

#include "record/session/session-private.h"
#include "record/sources/agent/image.h"
#include "record/sources/agent/notices.h"
#include "record/sources/agent/raw-exec.h"

#include <errno.h>
#include <signal.h>

#define POLL_INTERVAL_NS (100 * 1000 * 1000)
#define MESSAGES_PER_BATCH 2048
#define BUSY_NS_PER_MESSAGE 3000
#define MAX_REFUSAL_NOTICES 8

#define CALL_FEATURES(self, method, ...)                                                           \
  for (guint id = 0; id < STK_N_FEATURES; id++)                                                    \
    if ((self)->features[id] != NULL && classes[id]->method != NULL)                               \
  classes[id]->method ((self)->features[id], ##__VA_ARGS__)

static const StkFeatureClass *const classes[STK_N_FEATURES] = {
  [STK_FEATURE_HEAP] = &stk_heap_feature,       [STK_FEATURE_LOCKS] = &stk_locks_feature,
  [STK_FEATURE_SAMPLER] = &stk_sampler_feature, [STK_FEATURE_TIMELINE] = &stk_timeline_feature,
  [STK_FEATURE_RUNTIME] = &stk_runtime_feature, [STK_FEATURE_WAKEUPS] = &stk_wakeups_feature,
};

struct _StkDispatcher
{
  StkSession *session;
  StkTasks *tasks;
  StkRegion *region;
  StkClock clock;
  StkRingReader *reader;
  gpointer features[STK_N_FEATURES];

  GHashTable *images;        /* by id; owns them */
  GHashTable *images_by_pid; /* those that have begun and not ended */
  GHashTable *refused;       /* names of programs */
  StkRawExecs *raw_execs;
  gboolean has_heard;

  StkAgentTime time;
  guint64 round_span_ns;
  guint64 n_in_round;
  gboolean is_in_round;
  gboolean is_polling_round;
  gint64 next_poll_ns;
};

static gint64
get_round_time (StkDispatcher *self)
{
  return stk_agent_time_convert (&self->time, self->time.now_ns);
}

static __attribute__ ((noinline)) void
identify (StkDispatcher *self, StkSender *sender, gint64 time_ns)
{
  StkImage *image = sender->image;

  if (image->process == 0)
    image->process = stk_tasks_get_process (self->tasks, image->pid, time_ns);
  sender->thread = stk_tasks_get_thread (self->tasks, image->pid, sender->tid, time_ns);
}

static void
end_sender (StkDispatcher *self, StkSender *sender, gint64 time_ns)
{
  if (sender->thread == 0)
    identify (self, sender, time_ns);
  CALL_FEATURES (self, end_sender, sender, time_ns);
}

static void
abandon_rings (StkDispatcher *self, StkImage *image)
{
  image->is_gone = TRUE;
  for (guint i = 0; i < image->senders->len; i++)
    stk_ring_reader_abandon (self->reader, ((StkSender *) image->senders->pdata[i])->ring_index);
}

static void
end_image (StkDispatcher *self, StkImage *image, gint64 time_ns)
{
  gboolean is_exec = image->exec_ns >= 0;

  if (image->has_ended)
    return;

  image->has_ended = TRUE;
  if (is_exec)
    time_ns = image->last_ns;
  for (guint i = 0; i < image->senders->len; i++)
    end_sender (self, image->senders->pdata[i], time_ns);
  CALL_FEATURES (self, end_image, image, time_ns, is_exec);

  if (g_hash_table_lookup (self->images_by_pid, GINT_TO_POINTER (image->pid)) == image)
    g_hash_table_remove (self->images_by_pid, GINT_TO_POINTER (image->pid));
}

static gpointer
on_ring_open (gpointer user_data, const StkRingOwner *owner)
{
  StkDispatcher *self = user_data;
  StkImage *image = g_hash_table_lookup (self->images, &owner->image);
  StkSender *sender = g_new0 (StkSender, 1);

  if (image == NULL)
    {
      image = stk_image_new (self->session, owner, self->images_by_pid);
      g_hash_table_insert (self->images, &image->id, image);
    }

  sender->image = image;
  sender->tid = stk_image_translate_tid (image, owner->tid);
  if (sender->tid == 0)
    sender->tid = stk_image_make_up_id (image->id << 16 ^ (guint) owner->tid);
  sender->ring = &self->region->rings[owner->index];
  sender->ring_index = owner->index;
  g_ptr_array_add (image->senders, sender);
  if (image->is_gone)
    stk_ring_reader_abandon (self->reader, owner->index);
  self->has_heard = TRUE;
  return sender;
}

static void
on_ring_close (gpointer user_data, gpointer ring_data)
{
  StkDispatcher *self = user_data;
  g_autofree StkSender *sender = ring_data;

  if (!sender->image->has_ended)
    end_sender (self, sender, get_round_time (self));
  g_ptr_array_remove_fast (sender->image->senders, sender);
}

static __attribute__ ((noinline)) void
begin_image (StkDispatcher *self, StkImage *image, const StkMessage *message, gint64 time_ns)
{
  StkImage *previous = g_hash_table_lookup (self->images_by_pid, GINT_TO_POINTER (image->pid));
  gboolean is_exec = message->kind == STK_MESSAGE_EXECUTED;
  gboolean is_new_process = previous == NULL || previous->exec_ns < 0 || !is_exec;
  pid_t parent = image->pid_namespace == 0 ? (pid_t) message->value : 0;

  if (previous == image)
    return;
  if (previous != NULL)
    {
      if (is_new_process)
        stk_tasks_report_exit (self->tasks, image->pid, previous->last_ns);
      end_image (self, previous, previous->last_ns);
      abandon_rings (self, previous);
    }
  g_hash_table_insert (self->images_by_pid, GINT_TO_POINTER (image->pid), image);

  /* The first image is the command itself, whose parent is no part of the recording. */
  if (is_new_process && parent > 0 && image->id != 1)
    stk_tasks_report_fork (self->tasks, parent, image->pid, time_ns);
  if (is_exec)
    stk_tasks_report_exec (self->tasks, image->pid, time_ns);
}

static void
report_refusal (StkDispatcher *self, const char *program, StkRefusal refusal)
{
  stk_session_get_rules (self->session)->totals->n_untimed_programs++;
  if (g_hash_table_size (self->refused) >= MAX_REFUSAL_NOTICES
      && !g_hash_table_contains (self->refused, program))
    program = NULL;
  else
    g_hash_table_add (self->refused, g_strdup (program));
  stk_notice_refusal (self->session, stk_dispatcher_get_features (self), program, refusal);
}

static __attribute__ ((noinline)) void
handle_base (StkDispatcher *self, StkSender *sender, const StkMessage *message, gint64 time_ns)
{
  const char *text = ((const StkTextMessage *) message)->text;
  StkImage *image = sender->image;

  switch (message->kind)
    {
    case STK_MESSAGE_STACK:
      stk_image_define_stack (sender, self->session, message, time_ns);
      break;
    case STK_MESSAGE_MODULE:
      stk_image_define_module (image, self->session, message, time_ns);
      break;
    case STK_MESSAGE_COMMAND_LINE:
      stk_session_report_command_line (self->session, image->pid, time_ns, text,
                                       MIN (message->value, message->size - sizeof *message));
      break;
    case STK_MESSAGE_EXEC:
    case STK_MESSAGE_EXEC_FAILED:
      image->exec_ns = message->kind == STK_MESSAGE_EXEC ? time_ns : -1;
      break;
    case STK_MESSAGE_REFUSAL:
      image->has_refused = TRUE;
      report_refusal (self, text, message->value);
      break;
    case STK_MESSAGE_THREAD_START:
      stk_tasks_report_thread_start (self->tasks, image->pid, sender->tid, time_ns);
      break;
    case STK_MESSAGE_FORKED:
    case STK_MESSAGE_EXECUTED:
    case STK_MESSAGE_EXIT:
    case STK_MESSAGE_THREAD_END:
      stk_tasks_report_thread_name (self->tasks, image->pid, sender->tid, time_ns, text);
      if (message->kind == STK_MESSAGE_THREAD_END)
        stk_tasks_report_thread_end (self->tasks, image->pid, sender->tid, time_ns);
      if (message->kind == STK_MESSAGE_EXIT)
        stk_session_report_peak_memory (self->session,
                                        stk_tasks_get_process (self->tasks, image->pid, time_ns),
                                        (gint64) message->value * 1024);
      image->has_called_exit |= message->kind == STK_MESSAGE_EXIT;
      break;
    default:
      break;
    }
}

static void
on_message (gpointer user_data, gpointer ring_data, const StkMessage *message)
{
  StkDispatcher *self = user_data;
  StkSender *sender = ring_data;
  gint64 time_ns = stk_agent_time_convert (&self->time, message->time_ns);
  guint id = message->kind >> 8;

  if (G_UNLIKELY (sender->image->has_ended))
    return;

  if (G_UNLIKELY (message->kind == STK_MESSAGE_FORKED || message->kind == STK_MESSAGE_EXECUTED))
    begin_image (self, sender->image, message, time_ns);
  if (G_UNLIKELY (sender->thread == 0))
    identify (self, sender, time_ns);
  sender->image->last_ns = time_ns;
  self->n_in_round++;

  if (id == STK_FEATURE_BASE)
    handle_base (self, sender, message, time_ns);
  else if (id < STK_N_FEATURES && self->features[id] != NULL && classes[id]->handle != NULL)
    classes[id]->handle (self->features[id], sender, message, time_ns);
  if (id == STK_FEATURE_LOCKS && self->features[STK_FEATURE_WAKEUPS] != NULL)
    stk_wakeups_feature.handle (self->features[STK_FEATURE_WAKEUPS], sender, message, time_ns);
}

static void
find_gone_images (StkDispatcher *self)
{
  GHashTableIter iter;
  StkImage *image;

  g_hash_table_iter_init (&iter, self->images);
  while (g_hash_table_iter_next (&iter, NULL, (gpointer *) &image))
    if (!image->is_gone && kill (image->pid, 0) != 0 && errno == ESRCH)
      abandon_rings (self, image);
}

static void
poll_image (StkDispatcher *self, StkImage *image, gint64 time_ns)
{
  for (guint i = 0; i < image->senders->len; i++)
    {
      StkSender *sender = image->senders->pdata[i];

      /* A ring may have been taken since the round began, by an image that has yet to speak. */
      if (sender->thread == 0 && image->process != 0)
        identify (self, sender, time_ns);
      if (sender->thread == 0)
        continue;
      CALL_FEATURES (self, poll, sender, time_ns);
    }
}

static void
poll_images (StkDispatcher *self)
{
  gint64 now_ns = get_round_time (self);
  GHashTableIter iter;
  StkImage *image;

  g_hash_table_iter_init (&iter, self->images);
  while (g_hash_table_iter_next (&iter, NULL, (gpointer *) &image))
    if (image->is_gone && image->senders->len == 0)
      {
        gint64 end_ns = image->has_called_exit ? image->last_ns : now_ns;

        if (!image->has_ended)
          stk_tasks_report_exit (self->tasks, image->pid, end_ns);
        end_image (self, image, end_ns);
        g_hash_table_iter_remove (&iter);
      }
    else if (!image->has_ended)
      poll_image (self, image, now_ns);
}

static void
report_raw_execs (StkDispatcher *self)
{
  g_autofree char *program =
      stk_raw_execs_find (self->raw_execs, self->session, self->images_by_pid);

  if (program != NULL)
    report_refusal (self, program, STK_REFUSAL_RAW_EXEC);
}

/* A reading that was interrupted would shift every time of the round. */
static gint64
measure_clock_offset (StkDispatcher *self)
{
  const guint64 max_gap_ns = 2000;
  guint64 before_ns;
  gint64 session_ns;
  int n_tries = 0;

  do
    {
      before_ns = stk_clock_read_ns (&self->clock);
      session_ns = stk_session_get_time (self->session);
    }
  while (stk_clock_read_ns (&self->clock) - before_ns > max_gap_ns && ++n_tries < 8);
  return session_ns - (gint64) before_ns;
}

static void
begin_round (StkDispatcher *self)
{
  gint64 now_ns = stk_session_get_time (self->session);
  guint64 previous_ns = self->time.now_ns;

  self->is_polling_round = now_ns >= self->next_poll_ns;
  if (self->is_polling_round)
    {
      self->next_poll_ns = now_ns + POLL_INTERVAL_NS;
      find_gone_images (self);
    }
  self->time.offset_ns = measure_clock_offset (self);
  self->time.now_ns = stk_ring_reader_begin_round (self->reader);
  self->round_span_ns = self->time.now_ns - previous_ns;
  self->n_in_round = 0;
  self->is_in_round = TRUE;
}

gboolean
stk_dispatcher_drain (StkDispatcher *self, gint64 deadline_ns)
{
  if (!self->is_in_round)
    begin_round (self);

  while (!stk_ring_reader_read (self->reader, MESSAGES_PER_BATCH))
    if (stk_session_get_time (self->session) >= deadline_ns)
      return TRUE;

  self->is_in_round = FALSE;
  if (self->is_polling_round)
    {
      poll_images (self);
      report_raw_execs (self);
    }
  return FALSE;
}

void
stk_dispatcher_flush (StkDispatcher *self)
{
  CALL_FEATURES (self, flush);
}

static void
end_all_images (StkDispatcher *self)
{
  GHashTableIter iter;
  StkImage *image;

  g_hash_table_iter_init (&iter, self->images);
  while (g_hash_table_iter_next (&iter, NULL, (gpointer *) &image))
    end_image (self, image, get_round_time (self));
}

void
stk_dispatcher_finish (StkDispatcher *self)
{
  if (self->is_in_round)
    stk_dispatcher_drain (self, G_MAXINT64);
  self->next_poll_ns = 0;
  stk_dispatcher_drain (self, G_MAXINT64);

  end_all_images (self);
  CALL_FEATURES (self, finish, self->has_heard);
}

StkDispatcher *
stk_dispatcher_new (StkSession *session, StkRegion *region, const StkClock *clock)
{
  static const StkRingHandlers handlers = { on_ring_open, on_message, on_ring_close };
  StkDispatcher *self = g_new0 (StkDispatcher, 1);

  self->session = session;
  self->tasks = stk_session_get_tasks (session);
  self->region = region;
  self->clock = *clock;
  self->reader = stk_ring_reader_new (region, clock, &handlers, self);
  self->images =
      g_hash_table_new_full (g_int64_hash, g_int64_equal, NULL, (GDestroyNotify) stk_image_free);
  self->images_by_pid = g_hash_table_new (NULL, NULL);
  self->raw_execs = stk_raw_execs_new ();
  self->refused = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);

  for (guint id = 0; id < STK_N_FEATURES; id++)
    if (classes[id] != NULL && classes[id]->create != NULL)
      self->features[id] = classes[id]->create (session, region, &self->time);
  region->features = stk_dispatcher_get_features (self);
  region->wants_threads = !stk_session_has_perf (session);
  return self;
}

void
stk_dispatcher_free (StkDispatcher *self)
{
  end_all_images (self);
  stk_ring_reader_free (self->reader);
  CALL_FEATURES (self, free);
  g_hash_table_unref (self->images_by_pid);
  g_hash_table_unref (self->images);
  g_hash_table_unref (self->refused);
  stk_raw_execs_free (self->raw_execs);
  g_free (self);
}

guint
stk_dispatcher_get_features (StkDispatcher *self)
{
  guint features = 0;

  for (guint id = 0; id < STK_N_FEATURES; id++)
    if (self->features[id] != NULL)
      features |= 1U << id;
  return features;
}

gboolean
stk_dispatcher_has_heard (StkDispatcher *self)
{
  return self->has_heard;
}

gboolean
stk_dispatcher_is_busy (StkDispatcher *self)
{
  return self->n_in_round * BUSY_NS_PER_MESSAGE > self->round_span_ns;
}

gboolean
stk_dispatcher_is_damaged (StkDispatcher *self)
{
  return stk_ring_reader_get_n_damaged (self->reader) > 0;
}
