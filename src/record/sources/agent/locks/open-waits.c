/* Waits that have not ended, and who holds their locks now.
 *
 * A waiter knows only who held the lock when it began, and a deadlock is made of who holds it at
 * the end. A mutex and a write-locked rwlock name their holder, so that is read from the process.
 * For the other locks, the waiters say which they hold: in a deadlock every holder is a waiter too.
 * GMutex and Rust's locks are taken without a call that is seen, so their holders are inferred.
 */
#include "config.h"

#include "record/session/clock.h"
#include "record/sources/agent/locks/image-locks.h"

#include "stacks/process-memory.h"

#define CONTENTION_PIECE_NS (50 * STK_MILLISECOND)
#define HANG_NS (250 * STK_MILLISECOND)
#define IDLING_PIECE_NS (350 * STK_MILLISECOND)
#define MIN_STUCK_NS (300 * STK_MILLISECOND)

/* Fails unless the thread is in a wait that began before the messages that have been handled. */
static gboolean
read_status (StkImageLocks *self, StkOpenSyncWait *latest, StkLocksStatus *status)
{
  guint64 since_ns = atomic_load_explicit (&status->open_since_ns, memory_order_acquire);
  StkSyncWait wait;

  if (since_ns == 0 || since_ns >= self->time->now_ns)
    return FALSE;

  wait = status->wait;
  latest->mutex = status->mutex;
  latest->n_held = status->n_held % (STK_MAX_HELD_LOCKS + 1);
  memcpy (latest->held, status->held, sizeof latest->held);
  atomic_thread_fence (memory_order_acquire);
  if (atomic_load_explicit (&status->open_since_ns, memory_order_relaxed) != since_ns
      || wait.begin_ns != since_ns || wait.kind >= STK_N_SYNC_KINDS)
    return FALSE;

  stk_image_locks_see_wait (self, latest, &wait);
  return TRUE;
}

static gboolean
read_owner (StkImageLocks *self, const StkSyncWait *wait, gint32 *owner)
{
  gsize offset = wait->kind == STK_SYNC_MUTEX ? STK_MUTEX_OWNER_OFFSET : STK_RWLOCK_WRITER_OFFSET;

  return (wait->kind == STK_SYNC_MUTEX || wait->kind == STK_SYNC_RWLOCK) && !self->image->is_gone
         && self->image->exec_ns < 0
         && stk_process_memory_read (self->image->pid, wait->address + offset, owner, sizeof *owner)
                == sizeof *owner;
}

/* The search is long, so it is for waits that may be a hang. */
static gboolean
ask_runtime (StkImageLocks *self, const StkOpenSyncWait *open, gint64 time_ns, gint32 *owner)
{
  StkResolver *resolver = stk_session_get_resolver (self->session);
  const StkProfile *profile = stk_builder_peek (stk_session_get_builder (self->session));
  gint64 age_ns = open->earlier_ns + time_ns - open->begin_ns;
  StkInterpreter *interpreter;

  if ((open->wait.kind != STK_SYNC_RUNTIME_LOCK
       && open->wait.kind != STK_SYNC_RUNTIME_RECURSIVE_LOCK)
      || age_ns < HANG_NS || (open->holder != 0 && time_ns - open->holder_seen_ns < HANG_NS)
      || self->image->is_gone || self->image->exec_ns >= 0
      || (interpreter = stk_resolver_get_interpreter (resolver, self->image->process)) == NULL)
    return FALSE;

  *owner =
      stk_resolver_find_lock_holder (resolver, interpreter, profile->threads[open->thread].tid);
  return *owner != 0;
}

static void
update_holder (StkImageLocks *self, StkOpenSyncWait *open, gint64 time_ns)
{
  gint32 owner;

  if (read_owner (self, &open->wait, &owner) || ask_runtime (self, open, time_ns, &owner))
    {
      StkThreadId holder = stk_image_locks_find_holder (self, owner, time_ns);

      /* If the waiter has become the owner, it has just got the lock. */
      open->holder = holder != open->thread || owner == open->wait.holder ? holder : 0;
      open->holder_seen_ns = time_ns;
    }
  else if (stk_lock_entry_get_release_time (stk_image_locks_open (self, &open->wait))
           > open->holder_seen_ns)
    open->holder = 0;
}

static StkSyncWait
get_mutex_wait (const StkOpenSyncWait *sleeper)
{
  return (StkSyncWait){ .address = sleeper->mutex,
                        .stack = sleeper->wait.stack,
                        .kind = STK_SYNC_MUTEX };
}

static void
update_mutex_holder (StkImageLocks *self, StkOpenSyncWait *sleeper, gint64 time_ns)
{
  StkSyncWait wait = get_mutex_wait (sleeper);
  gint32 owner;

  if (sleeper->mutex != 0 && read_owner (self, &wait, &owner))
    {
      sleeper->mutex_holder = stk_image_locks_find_holder (self, owner, time_ns);
      sleeper->mutex_seen_ns = time_ns;
    }
}

void
stk_image_locks_poll (StkImageLocks *self,
                      StkOpenSyncWait *latest,
                      StkLocksStatus *status,
                      gint64 time_ns)
{
  gboolean is_idle;

  if (!read_status (self, latest, status))
    return;

  is_idle = stk_sync_is_idle (latest->wait.kind);
  if (time_ns - latest->added_ns < (is_idle ? IDLING_PIECE_NS : CONTENTION_PIECE_NS))
    return;

  if (!is_idle)
    {
      update_holder (self, latest, time_ns);
      self->stuck_ns = time_ns;
    }
  else if (self->stuck_ns != 0 && time_ns - self->stuck_ns < IDLING_PIECE_NS)
    update_mutex_holder (self, latest, time_ns);
  stk_image_locks_add_wait (self, latest, time_ns, STK_WAIT_UNFINISHED);
}

void
stk_image_locks_keep_wait (StkImageLocks *self, StkOpenSyncWait *latest, StkLocksStatus *status)
{
  if (read_status (self, latest, status))
    g_array_append_val (self->last_waits, *latest);
}

static gboolean
holds (const StkOpenSyncWait *open, guint64 address)
{
  for (guint i = 0; i < open->n_held; i++)
    if (open->held[i] == address)
      return TRUE;
  return FALSE;
}

/* Of several readers, one that is stuck itself explains more than one that idles. */
static const StkOpenSyncWait *
find_waiting_holder (StkImageLocks *self, const StkOpenSyncWait *open)
{
  const StkOpenSyncWait *found = NULL;

  for (guint i = 0; i < self->last_waits->len; i++)
    {
      const StkOpenSyncWait *other = &g_array_index (self->last_waits, StkOpenSyncWait, i);

      if ((open->holder != 0 ? other->thread == open->holder : holds (other, open->wait.address))
          && (found == NULL || stk_sync_is_idle (found->wait.kind)))
        found = other;
    }
  return found;
}

static gboolean
is_stuck (StkImageLocks *self, const StkOpenSyncWait *open, gint64 end_ns)
{
  return (open->wait.kind == STK_SYNC_FUTEX_MUTEX || open->wait.kind == STK_SYNC_FUTEX_RWLOCK)
         && !(open->wait.flags & STK_SYNC_TIMED)
         && end_ns
                    - MAX (open->begin_ns, stk_lock_entry_get_release_time (
                                               stk_image_locks_open (self, &open->wait)))
                >= MIN_STUCK_NS;
}

/* If threads are stuck on just two locks, each is held by a waiter for the other. That is its
 * first, as the others have piled up behind.
 */
static const StkOpenSyncWait *
infer_holder (StkImageLocks *self, const StkOpenSyncWait *open, gint64 end_ns)
{
  const StkOpenSyncWait *found = NULL;

  if (!is_stuck (self, open, end_ns))
    return NULL;

  for (guint i = 0; i < self->last_waits->len; i++)
    {
      const StkOpenSyncWait *other = &g_array_index (self->last_waits, StkOpenSyncWait, i);

      if (other->wait.address == open->wait.address || !is_stuck (self, other, end_ns))
        continue;
      if (found != NULL && found->wait.address != other->wait.address)
        return NULL;
      if (found == NULL || other->begin_ns < found->begin_ns)
        found = other;
    }
  return found;
}

/* The holder will never let go, so the place where it waits itself has to stand for it. */
static void
end_contention (StkImageLocks *self, StkOpenSyncWait *open, gint64 end_ns)
{
  const StkOpenSyncWait *holder;
  StkWaitFlags flags = STK_WAIT_UNFINISHED;
  StkLockEntry *entry;
  StkBlame claim;

  update_holder (self, open, end_ns);
  holder = find_waiting_holder (self, open);
  /* A thread that waits for the same lock has let go of it unseen. */
  if (holder != NULL && holder != open && holder->wait.address == open->wait.address
      && holder->holder != holder->thread && !holds (holder, open->wait.address))
    {
      open->holder = 0;
      holder = NULL;
    }
  if (open->holder == 0 && holder == NULL && (holder = open->likely_holder) != NULL)
    flags |= STK_WAIT_HOLDER_INFERRED;
  if (holder != NULL)
    open->holder = holder->thread;

  entry = stk_image_locks_add_wait (self, open, end_ns, flags);
  claim = (StkBlame){
    .time_ns = MAX (open->begin_ns, stk_lock_entry_get_release_time (entry)),
    .stack = holder != NULL ? stk_image_find_stack (self->image, holder->wait.stack).stack : 0,
    .thread = open->holder,
  };
  claim.wait_ns = claim.span_ns = open->added_ns - claim.time_ns;
  if (claim.wait_ns > 0)
    stk_lock_totals_add_claim (self->totals, entry, &claim, 0);
}

/* Signalled or not, a sleeper can't go on if its mutex is held by a thread that waits for it. */
static gboolean
is_locked_out (StkImageLocks *self, const StkOpenSyncWait *sleeper)
{
  for (guint i = 0; i < self->last_waits->len && sleeper->mutex_holder != 0; i++)
    {
      const StkOpenSyncWait *other = &g_array_index (self->last_waits, StkOpenSyncWait, i);

      if (other->thread == sleeper->mutex_holder)
        return other->holder == sleeper->thread && other->begin_ns < sleeper->mutex_seen_ns;
    }
  return FALSE;
}

static void
end_idling (StkImageLocks *self, const StkOpenSyncWait *sleeper, gint64 end_ns)
{
  StkOpenSyncWait open = *sleeper;

  if (is_locked_out (self, sleeper))
    {
      open.wait = get_mutex_wait (sleeper);
      open.holder = sleeper->mutex_holder;
      open.begin_ns = open.added_ns;
      open.has_pieces = FALSE;
    }
  stk_image_locks_add_wait (self, &open, end_ns, STK_WAIT_UNFINISHED);
}

void
stk_image_locks_end_waits (StkImageLocks *self, gint64 time_ns)
{
  StkBuilder *builder = stk_session_get_builder (self->session);

  /* First, as each wait that is ended counts as a release. */
  for (guint i = 0; i < self->last_waits->len; i++)
    {
      StkOpenSyncWait *open = &g_array_index (self->last_waits, StkOpenSyncWait, i);

      open->likely_holder = infer_holder (
          self, open, MIN (time_ns, stk_builder_peek (builder)->threads[open->thread].end_ns));
    }
  for (guint i = 0; i < self->last_waits->len; i++)
    {
      StkOpenSyncWait *open = &g_array_index (self->last_waits, StkOpenSyncWait, i);
      gint64 end_ns = MIN (time_ns, stk_builder_peek (builder)->threads[open->thread].end_ns);

      if (stk_sync_is_idle (open->wait.kind))
        end_idling (self, open, end_ns);
      else
        end_contention (self, open, end_ns);
    }
}
