#include "config.h"

#include "record/sources/agent/locks/image-locks.h"

static const StkLockType types[STK_N_SYNC_KINDS] = {
  [STK_SYNC_MUTEX] = STK_LOCK_MUTEX,         [STK_SYNC_SPINLOCK] = STK_LOCK_SPINLOCK,
  [STK_SYNC_RWLOCK] = STK_LOCK_RWLOCK,       [STK_SYNC_FUTEX_MUTEX] = STK_LOCK_MUTEX,
  [STK_SYNC_FUTEX_RWLOCK] = STK_LOCK_RWLOCK, [STK_SYNC_CONDITION] = STK_LOCK_CONDITION,
  [STK_SYNC_FUTEX] = STK_LOCK_CONDITION,     [STK_SYNC_SEMAPHORE] = STK_LOCK_SEMAPHORE,
  [STK_SYNC_BARRIER] = STK_LOCK_BARRIER,     [STK_SYNC_GLOBAL_LOCK] = STK_LOCK_MUTEX,
  [STK_SYNC_RUNTIME_LOCK] = STK_LOCK_MUTEX,  [STK_SYNC_RUNTIME_RECURSIVE_LOCK] = STK_LOCK_MUTEX,
};

static const StkRuntimeLockKind runtime_kinds[STK_N_SYNC_KINDS] = {
  [STK_SYNC_GLOBAL_LOCK] = STK_RUNTIME_LOCK_GLOBAL,
  [STK_SYNC_RUNTIME_LOCK] = STK_RUNTIME_LOCK_PLAIN,
  [STK_SYNC_RUNTIME_RECURSIVE_LOCK] = STK_RUNTIME_LOCK_RECURSIVE,
};

static gboolean
ends_in_glib (StkBuilder *builder, StkStackId stack)
{
  StkFrameId frame = stk_builder_get_stack (builder, stack)->frame;
  StkModuleId module = stk_builder_get_frame (builder, frame)->module;

  return g_str_has_prefix (
      stk_builder_get_string (builder, stk_builder_peek (builder)->modules[module].name),
      "libglib-2.0.");
}

static void
name_lock (gpointer user_data, StkLock *lock, gint64 time_ns)
{
  StkImageLocks *self = user_data;
  StkBuilder *builder = stk_session_get_builder (self->session);
  StkSymbol symbol;

  /* A runtime's lock has its name already. */
  if (lock->kind != 0)
    return;

  if (lock->origin == 0 && lock->type == STK_LOCK_MUTEX && ends_in_glib (builder, lock->first_wait))
    lock->kind = stk_builder_intern (builder, "GMutex");

  if (stk_resolver_find_variable (stk_session_get_resolver (self->session), lock->process, time_ns,
                                  lock->address, &symbol))
    {
      lock->symbol = stk_builder_intern (builder, symbol.name);
      lock->symbol_offset = symbol.offset;
    }
}

StkImageLocks *
stk_image_locks_new (StkSession *session,
                     const StkAgentTime *time,
                     StkImage *image,
                     StkLockQuota *quota)
{
  StkImageLocks *self = g_new0 (StkImageLocks, 1);

  self->session = session;
  self->time = time;
  self->image = image;
  self->totals = stk_lock_totals_new (stk_session_get_builder (session), quota, name_lock, self);
  self->last_waits = g_array_new (FALSE, FALSE, sizeof (StkOpenSyncWait));
  return self;
}

void
stk_image_locks_close (StkImageLocks *self)
{
  stk_lock_totals_close (self->totals);
  g_array_unref (self->last_waits);
  g_free (self);
}

StkLockEntry *
stk_image_locks_open (StkImageLocks *self, const StkSyncWait *wait)
{
  const StkRuntime *runtime = stk_image_get_runtime (self->image);
  StkLock lock = {
    .address = wait->address,
    .process = self->image->process,
    .type = types[wait->kind],
  };

  if (runtime_kinds[wait->kind] != STK_RUNTIME_LOCK_NONE && runtime != NULL)
    {
      lock.kind = stk_builder_intern (stk_session_get_builder (self->session),
                                      runtime->klass->lock_names[runtime_kinds[wait->kind]]);
      lock.symbol = wait->kind == STK_SYNC_GLOBAL_LOCK ? lock.kind : 0;
    }

  /* A lock with holders may be claimed before any wait for it is known. */
  if (wait->origin != 0)
    lock.origin = stk_image_find_stack (self->image, wait->origin).stack;
  else if (stk_sync_is_idle (wait->kind))
    lock.first_wait = stk_image_find_stack (self->image, wait->stack).stack;
  return stk_lock_totals_open (self->totals, &lock);
}

StkThreadId
stk_image_locks_find_holder (StkImageLocks *self, pid_t inner_tid, gint64 time_ns)
{
  guint place = (guint) inner_tid % G_N_ELEMENTS (self->recent_holders);

  if (inner_tid <= 0)
    return 0;

  if (self->recent_holders[place].tid != inner_tid || self->recent_holders[place].thread == 0)
    {
      self->recent_holders[place].tid = inner_tid;
      self->recent_holders[place].thread =
          stk_image_find_thread (self->image, self->session, inner_tid, time_ns);
    }
  return self->recent_holders[place].thread;
}

void
stk_image_locks_see_wait (StkImageLocks *self, StkOpenSyncWait *latest, const StkSyncWait *wait)
{
  if (latest->wait.begin_ns != wait->begin_ns || latest->wait.address != wait->address)
    {
      latest->earlier_ns = (wait->flags & STK_SYNC_RETRY)
                               ? latest->earlier_ns + latest->added_ns - latest->begin_ns
                               : 0;
      latest->begin_ns = stk_agent_time_convert (self->time, wait->begin_ns);
      latest->added_ns = latest->holder_seen_ns = latest->begin_ns;
      latest->has_pieces = FALSE;
      /* One of a Java monitor's waiters polls, and its holder is known only from outside. */
      if (!(wait->flags & STK_SYNC_RETRY) || wait->kind != STK_SYNC_RUNTIME_RECURSIVE_LOCK)
        latest->holder = 0;
      latest->mutex_holder = 0;
    }

  latest->wait = *wait;
  if (latest->holder == 0)
    latest->holder = stk_image_locks_find_holder (self, wait->holder, latest->begin_ns);
}

static StkWaitEvent
get_event (const StkSyncWait *wait)
{
  if (wait->kind == STK_SYNC_SPINLOCK)
    return STK_WAIT_SPIN;
  return (wait->flags & STK_SYNC_SHARED) ? STK_WAIT_SLEEP_SHARED : STK_WAIT_SLEEP_EXCLUSIVE;
}

StkLockEntry *
stk_image_locks_add_wait (StkImageLocks *self,
                          StkOpenSyncWait *open,
                          gint64 end_ns,
                          StkWaitFlags flags)
{
  const StkSyncWait *wait = &open->wait;
  StkLockEntry *entry = stk_image_locks_open (self, wait);
  gint64 span_ns = MAX (end_ns - open->added_ns, 0);
  StkWait row = {
    .time_ns = open->added_ns,
    .span_ns = span_ns,
    .wait_ns = span_ns,
    .longest_ns = open->earlier_ns + open->added_ns + span_ns - open->begin_ns,
    .count = !open->has_pieces && !(wait->flags & STK_SYNC_RETRY),
    .stack = stk_image_find_stack (self->image, wait->stack).stack,
    .thread = open->thread,
    .holder = open->holder,
    .event = get_event (wait),
    .flags = flags | ((wait->flags & STK_SYNC_TIMED) ? STK_WAIT_TIMED : 0)
             | ((wait->flags & STK_SYNC_STACK_SAMPLED) ? STK_WAIT_STACK_SAMPLED : 0),
  };

  stk_lock_totals_add_wait (self->totals, entry, &row);
  open->added_ns += span_ns;
  open->has_pieces = TRUE;
  return entry;
}
