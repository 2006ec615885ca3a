#include "record/sources/go/locks.h"

#include "record/session/clock.h"
#include "record/sources/go/critical-sections.h"

#define MAX_LOCKS 65536
#define MAX_WORDS 2048
#define MAX_REFERENCES 32
/* A frame's arguments are at the bottom of its caller's. */
#define ARGUMENTS_SIZE 64
/* A lock is taken to be a field of a structure that starts at most so far before it. */
#define MAX_FIELD_OFFSET 2048
/* A guess stays unwritten for so long, as the true holder may be running and not yet sampled. */
#define MAX_DOUBT (250 * STK_MILLISECOND)

/* Evidence that a hold is of a certain lock. It adds up. */
enum
{
  SCORE_NEAR = MAX_FIELD_OFFSET, /* less the distance */
  SCORE_SAME_CALL = 2 * SCORE_NEAR,
  SCORE_EXACT = 4 * SCORE_NEAR,
};

struct _StkGoLock
{
  guint64 address;
  StkLockId row;
  GArray *calls; /* at which waiters stood */
  guint n_waiters;

  StkGoHold holder; /* the last that was seen */
  gboolean is_holder_sure;
  gboolean was_holder_seen; /* since a waiter last got it */
  StkGoHold successor;      /* a waiter that has got it since the last look */
  StkGoHold best;
  gint best_score;
  gint holder_score; /* in this look, of the last holder's hold if that goes on */

  StkStretch unblamed;
  StkBlame blame; /* not yet written */
};

struct _StkGoLocks
{
  StkGoProcess *process;
  GHashTable *by_address;
  GHashTable *contended; /* a set */
  GHashTable *waited_calls;
};

static void
free_lock (gpointer data)
{
  g_array_unref (((StkGoLock *) data)->calls);
  g_free (data);
}

static void
write_blame (StkGoLocks *self, StkGoLock *lock)
{
  if (lock->blame.wait_ns > 0)
    stk_builder_add_blame (self->process->builder, &lock->blame);
  lock->blame.wait_ns = 0;
}

static void
flush_blame (StkGoLocks *self, gint64 doubt_ns)
{
  GHashTableIter iter;
  StkGoLock *lock;

  for (g_hash_table_iter_init (&iter, self->contended);
       g_hash_table_iter_next (&iter, (gpointer *) &lock, NULL);)
    if (lock->is_holder_sure || lock->blame.span_ns >= doubt_ns)
      write_blame (self, lock);
}

StkGoLocks *
stk_go_locks_new (StkGoProcess *process)
{
  StkGoLocks *self = g_new (StkGoLocks, 1);

  *self = (StkGoLocks){ process, g_hash_table_new_full (NULL, NULL, NULL, free_lock),
                        g_hash_table_new (NULL, NULL), g_hash_table_new (NULL, NULL) };
  stk_builder_get_info (process->builder)->data |= STK_DATA_LOCKS | STK_DATA_BLAME;
  return self;
}

void
stk_go_locks_free (StkGoLocks *self)
{
  flush_blame (self, 0);
  g_hash_table_unref (self->waited_calls);
  g_hash_table_unref (self->contended);
  g_hash_table_unref (self->by_address);
  g_free (self);
}

gboolean
stk_go_locks_are_contended (StkGoLocks *self)
{
  return g_hash_table_size (self->contended) > 0;
}

/* Waiters. */

static StkGoLock *
add_lock (StkGoLocks *self, guint64 address, StkStackId stack)
{
  StkGoProcess *process = self->process;
  StkLock row = { address, .process = process->row, .type = STK_LOCK_MUTEX, .first_wait = stack };
  StkGoLock *lock = g_new0 (StkGoLock, 1);
  StkSymbol symbol;

  row.kind = stk_builder_intern (process->builder, "sync.Mutex");
  if (stk_binary_contains (process->program->binary, address - process->bias)
      && stk_binary_find_variable (process->program->binary, address - process->bias, &symbol))
    {
      row.symbol = stk_builder_intern (process->builder, symbol.name);
      row.symbol_offset = symbol.offset;
    }
  lock->address = address;
  lock->row = stk_builder_add_lock (process->builder, &row);
  lock->calls = g_array_new (FALSE, FALSE, sizeof (guint64));
  g_hash_table_insert (self->by_address, GSIZE_TO_POINTER (address), lock);
  return lock;
}

StkGoLock *
stk_go_locks_add_waiter (StkGoLocks *self, const StkGoWaitSite *site, StkStackId stack)
{
  StkGoLock *lock = g_hash_table_lookup (self->by_address, GSIZE_TO_POINTER (site->lock));
  guint64 call = site->lock_call;
  StkBuilder *builder = self->process->builder;

  if (lock == NULL && g_hash_table_size (self->by_address) == MAX_LOCKS)
    return NULL;
  if (lock == NULL)
    lock = add_lock (self, site->lock, stack);
  if (site->is_rwlock && stk_builder_peek (builder)->locks[lock->row].type != STK_LOCK_RWLOCK)
    {
      StkStringId kind = stk_builder_intern (builder, "sync.RWMutex");

      stk_builder_edit_lock (builder, lock->row)->type = STK_LOCK_RWLOCK;
      stk_builder_edit_lock (builder, lock->row)->kind = kind;
    }

  if (!stk_go_addresses_have (lock->calls, call))
    g_array_append_val (lock->calls, call);
  g_hash_table_add (self->waited_calls, GSIZE_TO_POINTER (call));
  g_hash_table_add (self->contended, lock);
  lock->n_waiters++;
  return lock;
}

void
stk_go_locks_remove_waiter (StkGoLocks *self, StkGoLock *lock, const StkGoHold *hold)
{
  g_return_if_fail (lock->n_waiters > 0);

  lock->n_waiters--;
  if (hold != NULL)
    lock->successor = *hold;
}

void
stk_go_locks_write_wait (StkGoLocks *self, StkGoLock *lock, StkWait wait)
{
  StkWakeup wakeup = {
    .time_ns = wait.time_ns,
    .span_ns = wait.span_ns,
    .wait_ns = wait.wait_ns,
    .count = wait.count,
    .stack = wait.stack,
    .thread = wait.thread,
    .waker_stack = lock->holder.whole_stack,
    .waker = lock->holder.thread,
    .state = STK_STATE_LOCK,
    .flags = STK_WAKEUP_INFERRED | STK_WAKEUP_MERGED,
  };

  /* This is what deadlocks are found by, so a guess won't do. */
  wait.holder = lock->is_holder_sure ? lock->holder.thread : 0;
  wait.lock = lock->row;
  stk_builder_add_wait (self->process->builder, &wait);
  if (wakeup.waker != 0 && stk_session_get_rules (self->process->session)->records_waits)
    stk_builder_add_wakeup (self->process->builder, &wakeup);
}

/* Holders. */

void
stk_go_locks_list_holds (StkGoLocks *self,
                         StkThreadId thread,
                         StkStackId stack,
                         const StkFrameList *frames,
                         StkMemoryRange memory,
                         GArray *holds)
{
  const StkProfile *profile = stk_builder_peek (self->process->builder);
  StkGoProgram *program = self->process->program;
  gboolean is_in_condition = FALSE;
  StkModuleId module = 0;
  guint depth = 0;

  /* The root of a goroutine's stack is in the program. */
  for (StkStackId at = stack; at != 0; at = profile->stacks[at].parent)
    if (profile->frames[profile->stacks[at].frame].offset != STK_OFFSET_NONE)
      module = profile->frames[profile->stacks[at].frame].module;

  for (StkStackId at = stack; at != 0; at = profile->stacks[at].parent, depth++)
    {
      const StkFrame *frame = &profile->frames[profile->stacks[at].frame];
      StkGoHold hold = { profile->stacks[at].parent, stack, thread, .words = memory };
      StkGoHeldLocks held;
      guint64 address;

      if (frame->module != module
          || !stk_binary_offset_to_address (program->binary, frame->offset, &address))
        continue;
      held = stk_go_program_find_held_locks (program, address);
      is_in_condition |=
          g_str_equal (stk_go_program_find_function (program, address, NULL), "sync.(*Cond).Wait");
      /* That lets go of the innermost lock. */
      if (is_in_condition && held.n_held > 0)
        is_in_condition = (held.n_held--, FALSE);

      if (frames != NULL && depth + 1 < frames->count)
        hold.words = (StkMemoryRange){ frames->stack_pointers[depth],
                                       frames->stack_pointers[depth + 1] + ARGUMENTS_SIZE
                                           - frames->stack_pointers[depth] };
      hold.references = held.references;
      for (guint i = 0; i < held.n_held; i++)
        {
          hold.lock_call = held.lock_calls[i];
          g_array_append_val (holds, hold);
        }
    }
}

/* The outer end of its frame, the variables that its function names, and what those point to. */
static guint
read_words (StkGoLocks *self, const StkGoHold *hold, guint64 *words)
{
  guint count = MIN (hold->words.size / sizeof *words, MAX_WORDS);
  guint64 start = hold->words.address + hold->words.size - count * sizeof *words;
  gssize size =
      stk_process_memory_read (self->process->source.tid, start, words, count * sizeof *words);
  guint n_variables = MIN (hold->references->len, MAX_REFERENCES);
  StkMemoryRange variables[MAX_REFERENCES];

  count = MAX (size, 0) / sizeof *words;
  for (guint i = 0; i < n_variables; i++)
    {
      words[count] = g_array_index (hold->references, guint64, i) + self->process->bias;
      variables[i] = (StkMemoryRange){ words[count++], sizeof *words };
    }
  return count
         + self->process->memory.gather (self->process->memory.user_data, variables, n_variables,
                                         words + count);
}

static gint
score (StkGoLocks *self,
       const StkGoLock *lock,
       const StkGoHold *hold,
       const guint64 *words,
       guint n_words)
{
  gboolean is_same_call = stk_go_addresses_have (lock->calls, hold->lock_call);
  guint64 distance = G_MAXUINT64;

  for (guint i = 0; i < n_words; i++)
    distance = MIN (distance, lock->address - words[i]);

  /* Those who wait at that call wait for another lock. */
  if (!is_same_call
      && g_hash_table_contains (self->waited_calls, GSIZE_TO_POINTER (hold->lock_call)))
    return distance == 0 && hold->waits_for != lock;
  /* One that waits for it has its address too, and only a call that is known for it tells more. */
  if (hold->waits_for == lock && !is_same_call)
    return 0;
  if (distance == 0)
    return SCORE_EXACT + is_same_call * SCORE_SAME_CALL;
  return is_same_call * SCORE_SAME_CALL + (gint) (SCORE_NEAR - MIN (distance, SCORE_NEAR));
}

static void
add_blame (StkGoLocks *self, StkGoLock *lock, const StkGoHold *hold, StkStretch time)
{
  StkGoProcess *process = self->process;
  StkStackId stack = stk_resolver_push_frame (process->resolver, hold->callers, process->row,
                                              time.end_ns, hold->lock_call + process->bias);

  if (lock->blame.stack != stack || lock->blame.thread != hold->thread)
    write_blame (self, lock);
  if (lock->blame.wait_ns == 0)
    lock->blame =
        (StkBlame){ time.start_ns, .lock = lock->row, .stack = stack, .thread = hold->thread };
  lock->blame.span_ns = time.end_ns - lock->blame.time_ns;
  lock->blame.wait_ns += time.weight_ns;
  lock->holder = *hold;
}

/* A hold that goes on beside that of the sure holder is of a neighbouring lock. */
static void
take_back_wrong_guess (StkGoLock *lock)
{
  if (!lock->is_holder_sure || lock->holder_score == 0 || lock->holder_score >= SCORE_SAME_CALL
      || lock->holder.lock_call == lock->best.lock_call || lock->blame.wait_ns == 0)
    return;

  lock->unblamed.start_ns = lock->blame.time_ns;
  lock->unblamed.weight_ns += lock->blame.wait_ns;
  lock->blame.wait_ns = 0;
}

/* A lock that is held only briefly is seldom caught in anyone's hands, but it is seen to pass from
 * waiter to waiter. Other time without a holder goes to the one that is found before or after it.
 */
static gboolean
settle_lock (gpointer key, gpointer value, gpointer data)
{
  StkStretch time = *(StkStretch *) ((gpointer *) data)[1];
  StkGoLocks *self = ((gpointer *) data)[0];
  StkGoLock *lock = key;

  time.weight_ns *= lock->n_waiters;
  lock->is_holder_sure = lock->best_score >= SCORE_EXACT && lock->best.waits_for != lock;
  if (lock->best_score == 0 && lock->successor.thread != 0 && lock->was_holder_seen)
    {
      add_blame (self, lock, &lock->holder, lock->unblamed);
      lock->unblamed = (StkStretch){ time.start_ns, time.start_ns };
    }
  lock->was_holder_seen =
      lock->best_score > 0 || (lock->was_holder_seen && lock->successor.thread == 0);

  if (lock->best_score == 0 && lock->successor.thread != 0)
    add_blame (self, lock, &lock->successor, time);
  else if (time.weight_ns > 0)
    stk_stretch_extend (&lock->unblamed, time);

  if (lock->best_score > 0)
    {
      take_back_wrong_guess (lock);
      add_blame (self, lock, &lock->best, lock->unblamed);
      lock->unblamed = (StkStretch){ time.end_ns, time.end_ns };
    }
  lock->best_score = lock->holder_score = 0;
  lock->successor.thread = 0;
  if (lock->n_waiters == 0)
    write_blame (self, lock);
  return lock->n_waiters == 0;
}

void
stk_go_locks_blame (StkGoLocks *self, const GArray *holds, StkStretch time)
{
  guint64 words[MAX_WORDS + 2 * MAX_REFERENCES];

  for (guint i = 0; i < holds->len; i++)
    {
      const StkGoHold *hold = &g_array_index (holds, StkGoHold, i);
      guint n_words = read_words (self, hold, words);
      GHashTableIter iter;
      StkGoLock *lock;

      for (g_hash_table_iter_init (&iter, self->contended);
           g_hash_table_iter_next (&iter, (gpointer *) &lock, NULL);)
        {
          gint points = lock->n_waiters > 0 ? score (self, lock, hold, words, n_words) : 0;

          if (hold->thread == lock->holder.thread && hold->lock_call == lock->holder.lock_call)
            lock->holder_score = points;
          if (points > lock->best_score)
            {
              lock->best = *hold;
              lock->best_score = points;
            }
        }
    }
  g_hash_table_foreach_remove (self->contended, settle_lock, (gpointer[]){ self, &time });
}

void
stk_go_locks_flush (StkGoLocks *self)
{
  flush_blame (self, MAX_DOUBT);
}
