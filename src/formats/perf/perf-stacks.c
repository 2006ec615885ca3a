#include "formats/perf/perf-stacks.h"

#include "formats/perf/fields.h"

#define BRANCH_SIZE (3 * sizeof (guint64))

/* With `--call-graph lbr` the processor's record of calls replaces the user's callers. */
static void
take_callers_from_branches (StkPerfStacks *self, const StkPerfSample *sample)
{
  gsize size = stk_cursor_get_remaining (&sample->branches);

  if (size == 0 || self->user->len == 0
      || !(sample->layout->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK))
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
  StkUnwindRegisters registers = { .known = 0 };
  StkUnwindResult result;

  if (!(sample->layout->sample_type & PERF_SAMPLE_STACK_USER)
      || stk_cursor_get_remaining (&sample->registers) == 0)
    return FALSE;

  if (self->arch != NULL)
    stk_arch_read_perf_registers (self->arch, &registers, sample->layout->user_registers,
                                  sample->registers.at);
  if (!sample->is_64_bit || (registers.known & needed) != needed)
    {
      *is_cut = self->has_skipped_unwinding = TRUE;
      return FALSE;
    }

  *stack = stk_resolver_unwind (
      self->resolver, thread, time_ns, &registers,
      &(StkUnwindStack){ sample->stack.at, registers.values[STK_UNWIND_SP],
                         stk_cursor_get_remaining (&sample->stack), .arch = self->arch },
      &result);
  *is_cut = result.end != STK_UNWIND_ROOT;
  return TRUE;
}

StkStackId
stk_perf_stacks_intern (StkPerfStacks *self,
                        const StkPerfSample *sample,
                        const StkCursor *user_chain,
                        guint max_stack,
                        StkThreadId thread,
                        gint64 time_ns,
                        gboolean *is_cut)
{
  GArray *innermost = sample->mode == PERF_RECORD_MISC_KERNEL ? self->kernel : self->user;
  StkStackId stack;

  *is_cut = !stk_perf_sample_split_chain (sample, self->kernel, self->user);
  if (user_chain != NULL)
    {
      *is_cut = user_chain->overrun;
      for (StkCursor rest = *user_chain; stk_cursor_get_remaining (&rest) > 0;)
        {
          guint64 address = stk_cursor_read_u64 (&rest);

          if (address != 0 && address < PERF_CONTEXT_MAX)
            g_array_append_val (self->user, address);
        }
    }
  *is_cut |= user_chain == NULL && self->kernel->len + self->user->len >= max_stack;
  if (innermost->len == 0 && (sample->layout->sample_type & PERF_SAMPLE_IP))
    g_array_append_val (innermost, sample->ip);
  take_callers_from_branches (self, sample);

  if (!unwind (self, sample, thread, time_ns, &stack, is_cut))
    stack = stk_resolver_intern_stack (
        self->resolver, thread, time_ns, (const guint64 *) self->user->data, self->user->len,
        STK_ADDRESSES_CALLERS_RETURN | (*is_cut ? STK_ADDRESSES_CUT : 0));
  return stk_resolver_push_kernel_frames (self->resolver, stack,
                                          (const guint64 *) self->kernel->data, self->kernel->len);
}
