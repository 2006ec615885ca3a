#include "config.h"

#include "record/session/stack-notices.h"

#include <glib/gi18n.h>

#include "record/session/clock.h"
#include "record/session/permissions.h"
#include "record/session/session-private.h"

#define MIN_CUT_SAMPLES 5

static void
note_cut_stacks (StkBuilder *builder, const StkLedgerTotals *totals)
{
  const StkProfile *profile = stk_builder_peek (builder);
  guint64 n_cut = stk_builder_get_info (builder)->cut_stacks;
  guint percent = (guint) ((100 * n_cut + totals->n_samples / 2) / MAX (totals->n_samples, 1));
  const char *module = profile->strings[profile->modules[totals->cut_module].name];
  const char *remedy = _ ("Self values are right. Build that code with "
                          "-fasynchronous-unwind-tables, or have a JIT keep frame pointers.");
  g_autofree char *text = NULL;

  if (100 * n_cut <= totals->n_samples)
    return;

  if (2 * totals->n_too_deep > n_cut)
    {
      text = g_strdup_printf (
          _ ("%u %% of the stacks start at %s: they are too deep, or go on in other memory."),
          percent, STK_NAME_CUT);
      remedy = _ ("Self values are right. Perf copies 64 KiB of a stack; a dynamically linked "
                  "program that Stoker launches has no such limit.");
    }
  else if (totals->cut_module != 0)
    text = g_strdup_printf (_ ("%u %% of the stacks start at %s, most often because code in “%s” "
                               "has no unwind tables that could be read."),
                            percent, STK_NAME_CUT, module);
  else
    text = g_strdup_printf (_ ("%u %% of the stacks start at %s, most often in code that belongs "
                               "to no file and has no unwind tables."),
                            percent, STK_NAME_CUT);

  if (n_cut >= MIN_CUT_SAMPLES)
    stk_builder_add_notice (builder, "cut-stacks", text, remedy);
}

static gboolean
is_much (const StkLedgerTotals *totals, gint64 time_ns)
{
  return time_ns > MAX (totals->run_ns / 5, 100 * STK_MILLISECOND);
}

void
stk_stack_notices_add (StkSession *session)
{
  const StkLedgerTotals *totals = stk_session_get_rules (session)->totals;
  const StkRecordOptions *options = stk_session_get_options (session);
  StkBuilder *builder = stk_session_get_builder (session);

  note_cut_stacks (builder, totals);
  if (is_much (totals, totals->kernel_ns))
    stk_builder_add_notice (
        builder, "kernel-time",
        totals->is_timer_forbidden
            ? _ ("Much CPU time is “[kernel]”, with no caller: this user may not sample the "
                 "kernel, and "
                 "the program's seccomp filter forbids the timer that can.")
            : _ ("Much CPU time is “[kernel]”, with no caller: this user may not sample the "
                 "kernel, and "
                 "only a dynamically linked program that Stoker launches has a timer that can."),
        stk_permissions_check_perf (STK_PERF_KERNEL_STACKS).remedy);

  /* A filter has a notice of its own. */
  if (options->command != NULL && !stk_session_has_perf (session) && !totals->is_timer_forbidden
      && (options->collect & STK_COLLECT_CPU) && is_much (totals, totals->stackless_ns))
    stk_builder_add_notice (builder, "unsampled-threads",
                            _ ("Much CPU time has no stack: without perf, only threads that the C "
                               "library starts in a dynamically linked program are sampled."),
                            stk_permissions_check_perf (STK_PERF_OWN_PROCESSES).remedy);
}
