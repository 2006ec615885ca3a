#include "config.h"

#include "record/sources/go/goroutines.h"

#include <glib/gi18n.h>

#include "profile/goroutines.h"
#include "record/session/clock.h"
#include "record/sources/go/locks.h"

#define MAX_GOROUTINES 10000
#define MAX_STACK_SIZE ((guint64) 256 << 10)
/* One that waits is looked at ever less often, but late by no more than this part of its wait. */
#define BACK_OFF 16
#define MAX_INTERVAL STK_SECOND
/* Among so many goroutines, a long wait is written whenever it has grown by this part. */
#define CROWD 256
#define CROWDED_GROWTH 4
#define TIME_STEP (10 * STK_MICROSECOND)

typedef struct
{
  char *name;
  gboolean is_runtime;
  GArray *free_rows;
} Kind;

/* The runtime never frees a `g`, but gives it to one goroutine after another. */
typedef struct
{
  guint64 address;
  StkGoroutine seen;
  gint64 looked_ns;
  gint64 due_ns;
  Kind *kind;
  StkThreadId row; /* 0 until it is needed */

  StkStackId stack; /* 0 unless it waits */
  StkGoWaitSite site;
  gint64 since_ns;
  gint64 written_ns;
  StkGoLock *lock;
  GArray *holds; /* StkGoHold; nullable */
} Slot;

struct _StkGoroutines
{
  StkGoProcess *process;
  StkGoCpu *cpu;
  StkGoLocks *locks; /* nullable */
  gboolean records_waits;
  GArray *slots;
  GHashTable *kinds; /* by the address at which they start */
  gint64 swept_ns;
  GArray *holds;
};

/* Rows. */

static void
free_kind (gpointer data)
{
  g_free (((Kind *) data)->name);
  g_array_unref (((Kind *) data)->free_rows);
  g_free (data);
}

static Kind *
get_kind (StkGoroutines *self, guint64 start_pc)
{
  Kind *kind = g_hash_table_lookup (self->kinds, GSIZE_TO_POINTER (start_pc));
  const char *function;

  if (kind != NULL)
    return kind;

  function = stk_go_process_name_function (self->process, start_pc);
  if (g_str_equal (function, "runtime.main"))
    function = "main.main";
  if (strrchr (function, '/') != NULL && strchr (function, '[') == NULL)
    function = strrchr (function, '/') + 1;

  kind = g_new (Kind, 1);
  *kind = (Kind){ g_strconcat ("go ", function, NULL),
                  *function == '\0' || g_str_has_prefix (function, "runtime.")
                      || g_str_has_prefix (function, "unique."),
                  g_array_new (FALSE, FALSE, sizeof (StkThreadId)) };
  g_hash_table_insert (self->kinds, GSIZE_TO_POINTER (start_pc), kind);
  return kind;
}

static StkThreadId
get_row (StkGoroutines *self, Slot *slot, gint64 time_ns)
{
  StkBuilder *builder = self->process->builder;
  GArray *free_rows = slot->kind->free_rows;

  if (slot->row != 0)
    return slot->row;

  if (free_rows->len > 0)
    {
      slot->row = g_array_index (free_rows, StkThreadId, 0);
      g_array_remove_index (free_rows, 0);
      stk_builder_edit_thread (builder, slot->row)->end_ns = STK_TIME_OPEN;
    }
  else
    slot->row = stk_builder_add_thread (builder, self->process->row,
                                        STK_FIRST_GOROUTINE_TID
                                            + (gint64) (slot->seen.id % STK_FIRST_GOROUTINE_TID),
                                        slot->kind->name, time_ns);
  return slot->row;
}

static void
end_row (StkGoroutines *self, Slot *slot, gint64 time_ns)
{
  if (slot->row == 0)
    return;
  stk_builder_edit_thread (self->process->builder, slot->row)->end_ns = time_ns;
  g_array_append_val (slot->kind->free_rows, slot->row);
  slot->row = 0;
}

/* Waits. */

static void
write_wait (StkGoroutines *self, Slot *slot, gint64 end_ns, gboolean is_finished)
{
  StkBuilder *builder = self->process->builder;
  gint64 start_ns = slot->written_ns;
  gint64 span_ns = MAX (end_ns - start_ns, 0);

  if (self->records_waits && span_ns > 0)
    {
      stk_builder_add_sample (builder, &(StkSample){ start_ns, span_ns, span_ns, slot->stack,
                                                     slot->row, .state = slot->site.state });
      if (slot->site.on != NULL)
        stk_builder_add_subject (builder,
                                 &(StkWaitSubject){ start_ns, span_ns, slot->row,
                                                    stk_builder_intern (builder, slot->site.on),
                                                    .flags = slot->site.flags });
    }
  if (slot->lock != NULL && (span_ns > 0 || is_finished))
    stk_go_locks_write_wait (
        self->locks, slot->lock,
        (StkWait){ start_ns, span_ns, span_ns, start_ns + span_ns - slot->since_ns,
                   .count = start_ns == slot->since_ns, .stack = slot->stack, .thread = slot->row,
                   .event = slot->site.is_reader ? STK_WAIT_SLEEP_SHARED : STK_WAIT_SLEEP_EXCLUSIVE,
                   .flags = is_finished ? 0 : STK_WAIT_UNFINISHED });
  slot->written_ns += span_ns;
}

static void
end_wait (StkGoroutines *self, Slot *slot, gint64 time_ns)
{
  StkGoHold hold = { slot->stack, .thread = slot->row, .lock_call = slot->site.lock_call };

  if (slot->stack == 0)
    return;

  write_wait (self, slot, time_ns, TRUE);
  if (slot->lock != NULL)
    {
      for (guint i = 0; i <= slot->site.lock_caller; i++)
        {
          hold.whole_stack = hold.callers;
          hold.callers = stk_builder_get_stack (self->process->builder, hold.callers)->parent;
        }
      stk_go_locks_remove_waiter (self->locks, slot->lock, &hold);
    }
  slot->stack = 0;
  slot->lock = NULL;
  g_clear_pointer (&slot->holds, g_array_unref);
}

/* The goroutine may run on meanwhile. Then its stack is either still the one that it had, or no
 * longer leads to the root.
 */
static gboolean
unwind (StkGoroutines *self,
        const Slot *slot,
        StkGoPlace place,
        StkUnwindStack *bytes,
        StkFrameList *frames)
{
  guint64 size = stk_goroutine_get_top (&slot->seen) - place.sp;
  guint8 *buffer = stk_session_get_stack_buffer (self->process->session);

  *bytes = (StkUnwindStack){ buffer, place.sp, MIN (size, MAX_STACK_SIZE) };
  if (size > slot->seen.stack.size
      || !stk_memory_read (&self->process->memory, place.sp, buffer, bytes->size))
    return FALSE;
  *frames = stk_go_process_unwind (self->process, slot->looked_ns, place, bytes);
  return !frames->is_cut || size > MAX_STACK_SIZE;
}

static StkStackId
intern (StkGoroutines *self, const Slot *slot, const StkFrameList *frames)
{
  return stk_resolver_intern_frames (self->process->resolver, self->process->main_thread,
                                     slot->looked_ns, frames, NULL);
}

static void
begin_wait (StkGoroutines *self, Slot *slot, gint64 time_ns)
{
  StkUnwindStack bytes;
  StkFrameList frames;

  if (!unwind (self, slot, slot->seen.saved, &bytes, &frames)
      || !stk_go_wait_site_find (&slot->site, self->process, &frames, &bytes))
    return;

  slot->stack = intern (self, slot, &frames);
  slot->since_ns = slot->written_ns = time_ns;
  get_row (self, slot, time_ns);
  if (self->locks == NULL)
    return;

  if (slot->site.state == STK_STATE_LOCK)
    slot->lock = stk_go_locks_add_waiter (self->locks, &slot->site, slot->stack);
  slot->holds = g_array_new (FALSE, FALSE, sizeof (StkGoHold));
  stk_go_locks_list_holds (self->locks, slot->row, slot->stack, &frames, slot->seen.stack,
                           slot->holds);
}

static void
update (StkGoroutines *self, Slot *slot, const StkGoroutine *now, gint64 now_ns)
{
  gint64 between_ns = (slot->looked_ns + now_ns) / 2 / TIME_STEP * TIME_STEP;
  gboolean is_same = now->id == slot->seen.id && now->status != STK_GO_DEAD;
  /* The collector also calls a goroutine waiting while that works for it. */
  gboolean is_parked =
      (now->status == STK_GO_WAITING || now->status == STK_GO_LEAKED) && now->thread == 0;

  /* As for a thread, the wait for a CPU after a wait is part of it. */
  if (!is_same || now->turn != slot->seen.turn || now->saved.sp != slot->seen.saved.sp
      || !(is_parked || now->status == STK_GO_RUNNABLE))
    end_wait (self, slot, between_ns);
  if (!is_same || now->start_pc != slot->seen.start_pc)
    {
      end_row (self, slot, between_ns);
      slot->kind = get_kind (self, now->start_pc);
    }

  slot->seen = *now;
  slot->looked_ns = now_ns;
  if (is_parked && slot->stack == 0 && !slot->kind->is_runtime)
    begin_wait (self, slot, between_ns);

  slot->due_ns = now_ns;
  if (slot->kind->is_runtime && now->status != STK_GO_DEAD)
    slot->due_ns += MAX_INTERVAL / 10;
  else if (slot->stack != 0 && slot->lock == NULL && (slot->holds == NULL || slot->holds->len == 0))
    slot->due_ns += MIN ((now_ns - slot->since_ns) / BACK_OFF, MAX_INTERVAL);
}

/* Holders. */

static void
list_holds (StkGoroutines *self, Slot *slot)
{
  const StkGoroutine *seen = &slot->seen;
  guint first = self->holds->len;
  StkUnwindStack bytes;
  StkFrameList frames;

  if (slot->stack != 0)
    g_array_append_vals (self->holds, slot->holds->data, slot->holds->len);
  else if (seen->status == STK_GO_RUNNABLE || seen->status == STK_GO_IN_SYSTEM_CALL)
    {
      if (unwind (self, slot, seen->call.sp != 0 ? seen->call : seen->saved, &bytes, &frames))
        stk_go_locks_list_holds (self->locks, 0, intern (self, slot, &frames), &frames, seen->stack,
                                 self->holds);
    }
  else if (seen->thread != 0 && self->cpu != NULL)
    stk_go_locks_list_holds (self->locks, 0, stk_go_cpu_get_last_stack (self->cpu, seen->thread),
                             NULL, seen->stack, self->holds);

  for (guint i = first; i < self->holds->len; i++)
    {
      g_array_index (self->holds, StkGoHold, i).thread = get_row (self, slot, self->swept_ns);
      g_array_index (self->holds, StkGoHold, i).waits_for = slot->lock;
    }
}

static void
blame (StkGoroutines *self, gint64 now_ns)
{
  if (self->locks != NULL && stk_go_locks_are_contended (self->locks))
    {
      g_array_set_size (self->holds, 0);
      for (guint i = 0; i < self->slots->len; i++)
        {
          Slot *slot = &g_array_index (self->slots, Slot, i);

          if (slot->kind != NULL && !slot->kind->is_runtime)
            list_holds (self, slot);
        }
      stk_go_locks_blame (self->locks, self->holds, stk_stretch_between (self->swept_ns, now_ns));
    }
  self->swept_ns = now_ns;
}

/* Sweeps. */

static void
note_crowd (StkGoroutines *self)
{
  g_autofree char *text =
      g_strdup_printf (_ ("%s has more than %u goroutines, and the waits of the others are not "
                          "recorded."),
                       stk_go_process_get_name (self->process), MAX_GOROUTINES);

  stk_builder_add_notice (self->process->builder, "many-goroutines", text,
                          _ ("Shares of waiting are those among the oldest."));
}

static void
find_new_slots (StkGoroutines *self)
{
  const StkMemory *memory = &self->process->memory;
  guint64 slice[2] = { 0 };
  guint64 again[2] = { 0 };
  g_autofree guint64 *addresses = NULL;
  guint64 where = self->process->program->goroutines + self->process->bias;
  guint count;

  stk_memory_read (memory, where, slice, sizeof slice);
  if (MIN (slice[1], MAX_GOROUTINES) <= self->slots->len)
    {
      if (slice[1] > MAX_GOROUTINES)
        note_crowd (self);
      return;
    }

  /* The length grows before the element is there, or the larger array. */
  count = MIN (slice[1], MAX_GOROUTINES) - self->slots->len;
  addresses = g_new (guint64, count);
  if (!stk_memory_read (memory, slice[0] + self->slots->len * sizeof *addresses, addresses,
                        count * sizeof *addresses)
      || !stk_memory_read (memory, where, again, sizeof again) || again[0] != slice[0])
    return;
  for (guint i = 0; i < count && addresses[i] != 0; i++)
    g_array_append_val (self->slots, ((Slot){ addresses[i], .looked_ns = self->swept_ns }));
}

static void
look_at_due_slots (StkGoroutines *self, gint64 now_ns)
{
  const StkGoLayout *layout = &self->process->program->layout;
  const StkMemory *memory = &self->process->memory;
  /* A short wait must not be over before its stack is read, so batches are small. */
  guint8 bytes[32][STK_GO_MAX_PREFIX];
  StkMemoryRange ranges[G_N_ELEMENTS (bytes)];
  Slot *batch[G_N_ELEMENTS (bytes)];

  for (guint next = 0; next < self->slots->len;)
    {
      guint count = 0;

      for (; next < self->slots->len && count < G_N_ELEMENTS (batch); next++)
        if ((batch[count] = &g_array_index (self->slots, Slot, next))->due_ns <= now_ns
            && batch[count]->looked_ns != now_ns)
          {
            ranges[count] = (StkMemoryRange){ batch[count]->address, layout->g.prefix };
            count++;
          }

      count = count > 0 ? memory->gather (memory->user_data, ranges, count, bytes) : 0;
      for (gsize i = 0; i < count; i++)
        {
          StkGoroutine now = stk_goroutine_parse (layout, (guint8 *) bytes + i * layout->g.prefix);

          update (self, batch[i], &now, now_ns);
        }
    }
}

void
stk_goroutines_sweep (StkGoroutines *self, gint64 now_ns)
{
  find_new_slots (self);
  look_at_due_slots (self, now_ns);
  blame (self, now_ns);
}

/* One that the last sweep passed over may have woken before it. */
void
stk_goroutines_skip (StkGoroutines *self, gint64 now_ns)
{
  for (guint i = 0; i < self->slots->len; i++)
    if (g_array_index (self->slots, Slot, i).looked_ns == self->swept_ns)
      g_array_index (self->slots, Slot, i).looked_ns = now_ns;
  look_at_due_slots (self, now_ns);
  blame (self, now_ns);
}

void
stk_goroutines_flush (StkGoroutines *self)
{
  for (guint i = 0; i < self->slots->len; i++)
    {
      Slot *slot = &g_array_index (self->slots, Slot, i);
      gint64 end_ns = slot->looked_ns / TIME_STEP * TIME_STEP;

      if (slot->stack != 0
          && (self->slots->len < CROWD
              || CROWDED_GROWTH * (end_ns - slot->written_ns) > end_ns - slot->since_ns))
        write_wait (self, slot, end_ns, FALSE);
    }
  if (self->locks != NULL)
    stk_go_locks_flush (self->locks);
}

StkGoroutines *
stk_goroutines_new (StkGoProcess *process, StkGoCpu *cpu)
{
  StkGoroutines *self = g_new0 (StkGoroutines, 1);

  self->process = process;
  self->cpu = cpu;
  if (stk_session_get_options (process->session)->collect & STK_COLLECT_LOCKS)
    self->locks = stk_go_locks_new (process);
  self->records_waits = stk_session_get_rules (process->session)->records_waits;
  self->slots = g_array_new (FALSE, FALSE, sizeof (Slot));
  self->kinds = g_hash_table_new_full (NULL, NULL, NULL, free_kind);
  self->holds = g_array_new (FALSE, FALSE, sizeof (StkGoHold));
  self->swept_ns = stk_session_get_time (process->session);
  return self;
}

void
stk_goroutines_free (StkGoroutines *self, gint64 end_ns)
{
  gint64 now_ns = MIN (end_ns, stk_session_get_time (self->process->session));

  for (guint i = 0; i < self->slots->len; i++)
    {
      Slot *slot = &g_array_index (self->slots, Slot, i);

      if (slot->stack != 0)
        write_wait (self, slot, now_ns, FALSE);
      end_row (self, slot, MAX (end_ns, slot->written_ns));
      g_clear_pointer (&slot->holds, g_array_unref);
    }
  g_clear_pointer (&self->locks, stk_go_locks_free);
  g_array_unref (self->holds);
  g_hash_table_unref (self->kinds);
  g_array_unref (self->slots);
  g_free (self);
}
