#include "record/sources/go/critical-sections.h"

#include "arch/arch.h"
#include "record/sources/go/wait-site.h"

typedef enum
{
  ACTION_NONE,
  ACTION_LOCK,
  ACTION_UNLOCK,
  ACTION_END, /* it does not return */
} Action;

/* The fast paths are inlined, and then only the slow one is a call. */
static const struct
{
  const char *name;
  Action action;
  gboolean is_slow_path;
} callees[] = {
  { "sync.(*Mutex).lockSlow", ACTION_LOCK, TRUE },
  { "sync.runtime_SemacquireMutex", ACTION_LOCK, TRUE },
  { "sync.runtime_SemacquireRWMutexR", ACTION_LOCK, TRUE },
  { "sync.(*Mutex).Lock", ACTION_LOCK },
  { "sync.(*RWMutex).Lock", ACTION_LOCK },
  { "sync.(*RWMutex).RLock", ACTION_LOCK },
  { "sync.(*Mutex).unlockSlow", ACTION_UNLOCK, TRUE },
  { "sync.(*RWMutex).rUnlockSlow", ACTION_UNLOCK, TRUE },
  { "sync.(*Mutex).Unlock", ACTION_UNLOCK },
  { "sync.(*RWMutex).Unlock", ACTION_UNLOCK },
  { "sync.(*RWMutex).RUnlock", ACTION_UNLOCK },
};

typedef struct
{
  guint64 address;
  StkUnwindInstruction decoded;
  Action action;
  gboolean is_slow_path;
  guint64 lock_call; /* that its action stands for */
  gint source;       /* an instruction that jumps here, or -1 */
  gboolean is_reached;
  StkGoHeldLocks held; /* before it */
} Step;

typedef struct
{
  GArray *steps;
  GArray *references;
} Function;

static Step *
get_step (GArray *steps, guint index)
{
  return &g_array_index (steps, Step, index);
}

/* Returns -1 if no instruction holds @address. */
static gint
find_step (GArray *steps, guint64 address)
{
  guint low = 0;

  for (guint n = steps->len; n > 1; n -= n / 2)
    if (get_step (steps, low + n / 2)->address <= address)
      low += n / 2;
  return steps->len > 0 && get_step (steps, low)->address <= address
                 && address < get_step (steps, low)->decoded.next
             ? (gint) low
             : -1;
}

static void
classify_call (const StkGoProgram *program, const StkUnwindSegment *code, Step *step)
{
  const char *name = stk_go_skip_internal (stk_go_program_find_function (
      program, stk_arch_native->get_callee (code, step->decoded.next), NULL));

  if (g_str_has_prefix (name, "runtime.panic") || g_str_equal (name, "runtime.gopanic"))
    step->action = ACTION_END;
  for (guint i = 0; i < G_N_ELEMENTS (callees); i++)
    if (g_str_equal (name, callees[i].name))
      {
        step->action = callees[i].action;
        step->is_slow_path = callees[i].is_slow_path;
        step->lock_call = step->decoded.next - 1;
      }
}

/* Returns whether the function takes a lock. */
static gboolean
decode (const StkGoProgram *program, const StkGoFunction *function, GArray *steps)
{
  const StkUnwindSections *sections = stk_binary_get_unwind_sections (program->binary);
  StkUnwindSegment code[STK_UNWIND_MAX_CODE_SEGMENTS] = { 0 };
  gboolean takes_lock = FALSE;

  for (guint i = 0; i < MIN (STK_MAX_CODE_SEGMENTS, STK_UNWIND_MAX_CODE_SEGMENTS); i++)
    code[i].bytes = sections->code[i];
  if (function->end - function->start > STK_GO_MAX_FUNCTION_SIZE)
    return FALSE;
  for (guint64 address = function->start; address < function->end; address += STK_MEMORY_BLOCK)
    stk_binary_load_code (program->binary, address);

  for (guint64 address = function->start; address < function->end;)
    {
      Step step = { address, stk_arch_native->decode (code, address), .source = -1 };

      if (step.decoded.effect == STK_UNWIND_DOES_UNKNOWN || step.decoded.next <= address)
        break;
      if (step.decoded.effect == STK_UNWIND_DOES_CALL)
        classify_call (program, code, &step);
      takes_lock |= step.action == ACTION_LOCK;
      g_array_append_val (steps, step);
      address = step.decoded.next;
    }
  return takes_lock;
}

/* Returns -1 unless it jumps within the function. */
static gint
find_target (GArray *steps, const Step *step)
{
  return step->decoded.effect == STK_UNWIND_DOES_JUMP
                 || step->decoded.effect == STK_UNWIND_DOES_BRANCH
             ? find_step (steps, step->decoded.operand)
             : -1;
}

static gboolean
falls_through (const Step *step)
{
  StkUnwindEffect effect = step->decoded.effect;

  return step->action != ACTION_END && effect != STK_UNWIND_DOES_JUMP
         && effect != STK_UNWIND_DOES_COMPUTED_JUMP && effect != STK_UNWIND_DOES_TAIL_CALL
         && effect != STK_UNWIND_DOES_RETURN && effect != STK_UNWIND_DOES_TRAP;
}

/* Both paths pass the branch that chooses between them, so the slow one's action moves there. */
static void
move_to_branch (GArray *steps, guint call)
{
  gint at = (gint) call;

  for (guint i = 0; at > 0 && i < steps->len; i++)
    {
      Step *step;

      at = get_step (steps, at)->source >= 0 ? get_step (steps, at)->source : at - 1;
      if ((step = get_step (steps, at))->decoded.effect == STK_UNWIND_DOES_BRANCH)
        {
          step->action = get_step (steps, call)->action;
          step->lock_call = get_step (steps, call)->lock_call;
          get_step (steps, call)->action = ACTION_NONE;
          return;
        }
    }
}

static void
reach (GArray *steps, GArray *pending, gint index, StkGoHeldLocks held)
{
  if (index < 0 || (guint) index >= steps->len || get_step (steps, index)->is_reached)
    return;
  get_step (steps, index)->is_reached = TRUE;
  get_step (steps, index)->held = held;
  g_array_append_val (pending, index);
}

static void
follow (GArray *steps, gint start, StkGoHeldLocks held, StkGoHeldLocks *at_switch)
{
  g_autoptr (GArray) pending = g_array_new (FALSE, FALSE, sizeof (gint));

  reach (steps, pending, start, held);
  for (guint i = 0; i < pending->len; i++)
    {
      gint index = g_array_index (pending, gint, i);
      const Step *step = get_step (steps, index);

      held = step->held;
      if (step->action == ACTION_LOCK && held.n_held < STK_GO_MAX_HELD)
        held.lock_calls[held.n_held++] = step->lock_call;
      else if (step->action == ACTION_UNLOCK && held.n_held > 0)
        held.n_held--;

      if (step->decoded.effect == STK_UNWIND_DOES_COMPUTED_JUMP)
        *at_switch = held;
      reach (steps, pending, find_target (steps, step), held);
      reach (steps, pending, falls_through (step) ? index + 1 : -1, held);
    }
}

static void
free_function (gpointer data)
{
  Function *function = data;

  if (function == NULL)
    return;
  g_array_unref (function->steps);
  g_array_unref (function->references);
  g_free (function);
}

/* Returns NULL for a function that takes no lock. */
static Function *
analyse (const StkGoProgram *program, const StkGoFunction *function)
{
  g_autoptr (GArray) steps = g_array_new (FALSE, FALSE, sizeof (Step));
  StkGoHeldLocks at_switch = { 0 };
  Function *result;

  if (!decode (program, function, steps))
    return NULL;

  for (guint i = 0; i < steps->len; i++)
    {
      gint target = find_target (steps, get_step (steps, i));

      if (target >= 0)
        get_step (steps, target)->source = (gint) i;
    }
  for (guint i = 0; i < steps->len; i++)
    if (get_step (steps, i)->is_slow_path)
      move_to_branch (steps, i);

  /* What no jump is seen to reach are the cases of a switch. */
  for (guint i = 0; i < steps->len; i++)
    if (!get_step (steps, i)->is_reached)
      follow (steps, (gint) i, at_switch, &at_switch);

  result = g_new (Function, 1);
  *result =
      (Function){ g_steal_pointer (&steps), stk_go_program_list_references (program, function) };
  return result;
}

StkGoHeldLocks
stk_go_program_find_held_locks (StkGoProgram *self, guint64 address)
{
  StkGoFunction function;
  const char *name = stk_go_skip_internal (stk_go_program_find_function (self, address, &function));
  StkGoHeldLocks held;
  Function *found;
  gint index;

  if (*name == '\0' || g_str_has_prefix (name, "runtime.")
      || (g_str_has_prefix (name, "sync.") && !g_str_has_prefix (name, "sync.(*Once)")))
    return (StkGoHeldLocks){ 0 };

  if (self->critical_sections == NULL)
    self->critical_sections = g_hash_table_new_full (NULL, NULL, NULL, free_function);
  if (!g_hash_table_lookup_extended (self->critical_sections, GSIZE_TO_POINTER (function.start),
                                     NULL, (gpointer *) &found))
    g_hash_table_insert (self->critical_sections, GSIZE_TO_POINTER (function.start),
                         found = analyse (self, &function));
  if (found == NULL || (index = find_step (found->steps, address)) < 0)
    return (StkGoHeldLocks){ 0 };

  held = get_step (found->steps, index)->held;
  held.references = found->references;
  /* In the slow path it does not have the lock yet. */
  if (held.n_held > 0
      && held.lock_calls[held.n_held - 1] == get_step (found->steps, index)->lock_call)
    held.n_held--;
  return held;
}
