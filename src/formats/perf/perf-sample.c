#include "formats/perf/perf-sample.h"

#include "formats/perf/fields.h"

#define WORD sizeof (guint64)
#define BRANCH_SIZE (3 * WORD)

/* Newer than some kernel headers. */
#define FORMAT_LOST (1U << 4)
#define BRANCH_HARDWARE_INDEX (1U << 17)
#define BRANCH_COUNTERS (1U << 19)

static StkCursor
split_array (StkCursor *body, guint64 count, gsize item_size)
{
  guint64 size;

  return stk_cursor_split (body,
                           __builtin_mul_overflow (count, item_size, &size) ? G_MAXUINT64 : size);
}

static gsize
measure_read_fields (const StkPerfEvent *event, guint64 fields)
{
  return WORD * __builtin_popcountll (event->read_format & fields);
}

/* A group has its times before all counters, and a single counter between its value and its id. */
static StkCursor
split_counts (StkCursor *body, const StkPerfEvent *event)
{
  gsize times =
      measure_read_fields (event, PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING);
  gsize entry_size = WORD + measure_read_fields (event, PERF_FORMAT_ID | FORMAT_LOST);
  guint64 count;

  if (!(event->read_format & PERF_FORMAT_GROUP))
    return stk_cursor_split (body, entry_size + times);

  count = stk_cursor_read_u64 (body);
  stk_cursor_take (body, times);
  return split_array (body, count, entry_size);
}

gboolean
stk_perf_sample_take_count (StkPerfSample *self, guint64 *id, guint64 *count)
{
  const StkPerfEvent *event = self->event;

  if (stk_cursor_get_remaining (&self->counts) == 0 || !(event->read_format & PERF_FORMAT_ID))
    return FALSE;

  *count = stk_cursor_read_u64 (&self->counts);
  if (!(event->read_format & PERF_FORMAT_GROUP))
    stk_cursor_take (&self->counts,
                     measure_read_fields (event, PERF_FORMAT_TOTAL_TIME_ENABLED
                                                     | PERF_FORMAT_TOTAL_TIME_RUNNING));
  *id = stk_cursor_read_u64 (&self->counts);
  stk_cursor_take (&self->counts, measure_read_fields (event, FORMAT_LOST));
  return TRUE;
}

static StkCursor
split_branches (StkCursor *body, const StkPerfEvent *event)
{
  guint64 count = stk_cursor_read_u64 (body);
  StkCursor branches;

  if (event->branch_sample_type & BRANCH_HARDWARE_INDEX)
    stk_cursor_take (body, WORD);
  branches = split_array (body, count, BRANCH_SIZE);
  if (event->branch_sample_type & BRANCH_COUNTERS)
    stk_cursor_take_array (body, count, WORD);
  return branches;
}

/* A fixed amount of room, then how much of it was filled. */
static StkCursor
split_stack (StkCursor *body)
{
  guint64 size = stk_cursor_read_u64 (body);
  StkCursor room = stk_cursor_split (body, size);
  guint64 used = size > 0 ? stk_cursor_read_u64 (body) : 0;

  return stk_cursor_split (&room, MIN (used, size));
}

gboolean
stk_perf_sample_parse (StkPerfSample *self, const StkPerfEvent *event, const StkPerfRecord *record)
{
  guint64 fields = event->sample_type;
  StkCursor body = record->body;
  guint64 abi;

  *self = (StkPerfSample){ event, record->misc & PERF_RECORD_MISC_CPUMODE_MASK, .pid = -1,
                           .tid = -1, .period = event->period };
  stk_cursor_take (&body, stk_perf_event_measure (event, PERF_SAMPLE_IDENTIFIER));
  if (fields & PERF_SAMPLE_IP)
    self->ip = stk_cursor_read_u64 (&body);
  if (fields & PERF_SAMPLE_TID)
    {
      self->pid = stk_cursor_read_u32 (&body);
      self->tid = stk_cursor_read_u32 (&body);
    }
  stk_cursor_take (
      &body, stk_perf_event_measure (event, PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID
                                                | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU));
  if (fields & PERF_SAMPLE_PERIOD)
    self->period = stk_cursor_read_u64 (&body);
  if (fields & PERF_SAMPLE_READ)
    self->counts = split_counts (&body, event);
  if (fields & PERF_SAMPLE_CALLCHAIN)
    self->chain = split_array (&body, stk_cursor_read_u64 (&body), WORD);
  if (fields & PERF_SAMPLE_RAW)
    stk_cursor_take (&body, stk_cursor_read_u32 (&body));
  if (fields & PERF_SAMPLE_BRANCH_STACK)
    self->branches = split_branches (&body, event);
  if ((fields & PERF_SAMPLE_REGS_USER) && (abi = stk_cursor_read_u64 (&body)) != 0)
    {
      self->is_64_bit = abi & PERF_SAMPLE_REGS_ABI_64;
      self->registers = split_array (&body, __builtin_popcountll (event->user_registers), WORD);
    }
  if (fields & PERF_SAMPLE_STACK_USER)
    self->stack = split_stack (&body);
  return !body.overrun;
}

/* Sorts the chain's addresses into the kernel's and the user's. Returns whether it is incomplete.
 */
static gboolean
split_chain (StkPerfStacks *self, const StkPerfSample *sample)
{
  GArray *part = sample->mode == PERF_RECORD_MISC_KERNEL ? self->kernel : self->user;
  StkCursor chain = sample->chain;
  gboolean is_cut = FALSE;

  g_array_set_size (self->kernel, 0);
  g_array_set_size (self->user, 0);
  while (stk_cursor_get_remaining (&chain) > 0)
    {
      guint64 address = stk_cursor_read_u64 (&chain);

      if (address == PERF_CONTEXT_KERNEL)
        part = self->kernel;
      else if (address == PERF_CONTEXT_USER)
        part = self->user;
      else if (address >= PERF_CONTEXT_MAX)
        part = NULL; /* a guest's, or left for a later record */
      else if (part == NULL)
        is_cut = TRUE;
      else if (address != 0)
        g_array_append_val (part, address);
    }
  return is_cut || self->kernel->len + self->user->len >= sample->event->max_stack;
}

/* With `--call-graph lbr` the processor's record of calls replaces the user's callers. */
static void
take_callers_from_branches (StkPerfStacks *self, const StkPerfSample *sample)
{
  gsize size = stk_cursor_get_remaining (&sample->branches);

  if (size == 0 || self->user->len == 0
      || !(sample->event->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK))
    return;

  g_array_set_size (self->user, 1);
  for (gsize offset = 0; offset < size; offset += BRANCH_SIZE)
    {
      guint64 after_call = stk_field_u64 (sample->branches, offset) + 1;

      g_array_append_val (self->user, after_call);
    }
}

static gboolean
unwind (StkPerfStacks *self,
        const StkPerfSample *sample,
        StkThreadId thread,
        gint64 time_ns,
        StkStackId *stack,
        gboolean *is_cut)
{
  const guint32 needed = 1U << STK_UNWIND_PC | 1U << STK_UNWIND_SP;
  StkUnwindRegisters registers;
  StkUnwindResult result;

  if (!(sample->event->sample_type & PERF_SAMPLE_STACK_USER)
      || stk_cursor_get_remaining (&sample->registers) == 0)
    return FALSE;

  stk_unwind_registers_from_perf (&registers, sample->event->user_registers, sample->registers.at);
  if (!self->can_unwind || !sample->is_64_bit || (registers.known & needed) != needed)
    {
      *is_cut = self->has_skipped_unwinding = TRUE;
      return FALSE;
    }

  *stack =
      stk_resolver_unwind (self->resolver, thread, time_ns, &registers,
                           &(StkUnwindStack){ sample->stack.at, registers.values[STK_UNWIND_SP],
                                              stk_cursor_get_remaining (&sample->stack) },
                           &result);
  *is_cut = result.end != STK_UNWIND_ROOT;
  return TRUE;
}

StkStackId
stk_perf_stacks_intern (StkPerfStacks *self,
                        const StkPerfSample *sample,
                        StkThreadId thread,
                        gint64 time_ns,
                        gboolean *is_cut)
{
  GArray *innermost = sample->mode == PERF_RECORD_MISC_KERNEL ? self->kernel : self->user;
  StkStackId stack;

  *is_cut = split_chain (self, sample);
  if (innermost->len == 0 && (sample->event->sample_type & PERF_SAMPLE_IP))
    g_array_append_val (innermost, sample->ip);
  take_callers_from_branches (self, sample);

  if (!unwind (self, sample, thread, time_ns, &stack, is_cut))
    stack = stk_resolver_intern_stack (
        self->resolver, thread, time_ns, (const guint64 *) self->user->data, self->user->len,
        STK_ADDRESSES_CALLERS_RETURN | (*is_cut ? STK_ADDRESSES_CUT : 0));
  return stk_resolver_push_kernel_frames (self->resolver, stack,
                                          (const guint64 *) self->kernel->data, self->kernel->len);
}
