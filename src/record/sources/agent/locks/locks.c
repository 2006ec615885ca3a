/* The recorder's half of the locks feature. */
#include "config.h"

#include "record/sources/agent/locks/image-locks.h"

/* More than any real claim, and so little that sums of them don't overflow. */
#define MAX_CLAIM_NS (G_GINT64_CONSTANT (1) << 49)

typedef struct
{
  StkSession *session;
  const StkAgentTime *time;
  StkLockQuota quota;
  GHashTable *images; /* StkImageLocks */
} Locks;

static gpointer
locks_create (StkSession *session, StkRegion *region, const StkAgentTime *time)
{
  const StkRecordOptions *options = stk_session_get_options (session);
  Locks *self;

  if (!(options->collect & STK_COLLECT_LOCKS))
    return NULL;

  self = g_new0 (Locks, 1);
  self->session = session;
  self->time = time;
  self->images = g_hash_table_new (NULL, NULL);
  stk_lock_quota_init (&self->quota, options->lock_capacity);
  return self;
}

static void
note_recorded (Locks *self)
{
  stk_builder_get_info (stk_session_get_builder (self->session))->data |=
      STK_DATA_LOCKS | STK_DATA_BLAME;
}

static StkImageLocks *
get_image_locks (Locks *self, StkImage *image)
{
  gpointer *data = &image->data[STK_FEATURE_LOCKS];

  if (G_UNLIKELY (*data == NULL))
    {
      *data = stk_image_locks_new (self->session, self->time, image, &self->quota);
      g_hash_table_add (self->images, *data);
      note_recorded (self);
    }
  return *data;
}

static StkOpenSyncWait *
get_latest_wait (StkSender *sender)
{
  StkOpenSyncWait *latest = sender->data[STK_FEATURE_LOCKS];

  if (G_UNLIKELY (latest == NULL))
    {
      latest = sender->data[STK_FEATURE_LOCKS] = g_new0 (StkOpenSyncWait, 1);
      latest->thread = sender->thread;
    }
  return latest;
}

static void
handle_wait (StkImageLocks *locks, StkSender *sender, const StkWaitMessage *message)
{
  StkOpenSyncWait *latest = get_latest_wait (sender);
  StkLockEntry *entry;
  gint64 end_ns;

  if (message == NULL || message->wait.kind >= STK_N_SYNC_KINDS)
    return;

  stk_image_locks_see_wait (locks, latest, &message->wait);
  end_ns = stk_agent_time_convert (locks->time, message->end_ns);
  entry = stk_image_locks_add_wait (locks, latest, end_ns, 0);
  if (message->delay_ns != 0 && message->delay_ns < MAX_CLAIM_NS)
    stk_lock_totals_add_delay (locks->totals, entry, message->claim_ns, end_ns,
                               (gint64) message->delay_ns);
}

static void
handle_claim (StkImageLocks *locks, StkSender *sender, const StkClaimMessage *message)
{
  StkSyncWait subject;
  StkBlame claim;

  if (message == NULL || stk_sync_is_idle (message->header.value) || message->wait_ns == 0
      || message->wait_ns >= MAX_CLAIM_NS)
    return;

  claim = (StkBlame){
    .time_ns = stk_agent_time_convert (locks->time, MIN (message->since_ns, message->claim_ns)),
    .wait_ns = (gint64) message->wait_ns,
    .stack = stk_image_find_stack (sender->image, message->stack).stack,
    .thread = sender->thread,
    .event = message->is_by_reader ? STK_WAIT_SLEEP_SHARED : STK_WAIT_SLEEP_EXCLUSIVE,
  };
  claim.span_ns = stk_agent_time_convert (locks->time, message->claim_ns) - claim.time_ns;
  subject = (StkSyncWait){ message->address, message->origin, .kind = message->header.value };
  stk_lock_totals_add_claim (locks->totals, stk_image_locks_open (locks, &subject), &claim,
                             message->claim_ns);
}

static void
locks_handle (gpointer data, StkSender *sender, const StkMessage *message, gint64 time_ns)
{
  const StkDestroyedMessage *destroyed = STK_MESSAGE_AS (StkDestroyedMessage, message);
  StkImageLocks *locks = get_image_locks (data, sender->image);

  if (message->kind == STK_MESSAGE_WAIT)
    handle_wait (locks, sender, STK_MESSAGE_AS (StkWaitMessage, message));
  else if (message->kind == STK_MESSAGE_CLAIM)
    handle_claim (locks, sender, STK_MESSAGE_AS (StkClaimMessage, message));
  else if (message->kind == STK_MESSAGE_LOCK_DESTROYED && destroyed != NULL)
    stk_lock_totals_note_destroyed (locks->totals, destroyed->address);
}

static gboolean
is_waiting (StkSender *sender)
{
  return atomic_load_explicit (&sender->ring->locks.open_since_ns, memory_order_relaxed) != 0;
}

static void
locks_poll (gpointer data, StkSender *sender, gint64 time_ns)
{
  note_recorded (data);
  if (is_waiting (sender))
    stk_image_locks_poll (get_image_locks (data, sender->image), get_latest_wait (sender),
                          &sender->ring->locks, time_ns);
}

static void
locks_end_sender (gpointer data, StkSender *sender, gint64 time_ns)
{
  if (is_waiting (sender))
    stk_image_locks_keep_wait (get_image_locks (data, sender->image), get_latest_wait (sender),
                               &sender->ring->locks);
  g_clear_pointer (&sender->data[STK_FEATURE_LOCKS], g_free);
}

static void
locks_end_image (gpointer data, StkImage *image, gint64 time_ns, gboolean is_exec)
{
  StkImageLocks *locks = g_steal_pointer (&image->data[STK_FEATURE_LOCKS]);
  Locks *self = data;

  if (locks == NULL)
    return;

  g_hash_table_remove (self->images, locks);
  stk_image_locks_end_waits (locks, time_ns);
  stk_image_locks_close (locks);
}

static void
locks_flush (gpointer data)
{
  Locks *self = data;
  StkImageLocks *locks;
  GHashTableIter iter;

  g_hash_table_iter_init (&iter, self->images);
  while (g_hash_table_iter_next (&iter, (gpointer *) &locks, NULL))
    stk_lock_totals_flush (locks->totals);
}

static void
locks_finish (gpointer data, gboolean has_run)
{
  Locks *self = data;

  if (has_run)
    note_recorded (self);
  stk_lock_quota_report (&self->quota, stk_session_get_builder (self->session));
}

static void
locks_free (gpointer data)
{
  Locks *self = data;

  g_hash_table_unref (self->images);
  g_free (self);
}

const StkFeatureClass stk_locks_feature = {
  .create = locks_create,
  .handle = locks_handle,
  .poll = locks_poll,
  .end_sender = locks_end_sender,
  .end_image = locks_end_image,
  .flush = locks_flush,
  .finish = locks_finish,
  .free = locks_free,
};
