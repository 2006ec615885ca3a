#include "config.h"

#include <glib/gi18n.h>

#include "analysis/findings/quality.h"
#include "analysis/heap/leak-check.h"
#include "analysis/metrics/heap-index.h"
#include "analysis/metrics/weights.h"
#include "analysis/query/origin.h"
#include "analysis/query/runtime-work.h"
#include "analysis/query/units.h"
#include "analysis/trees/functions.h"
#include "base/arithmetic.h"

/* Shares below which a flaw changes no conclusion. */
#define MIN_CUT_SHARE 0.01
#define MIN_UNNAMED_SHARE 0.05
#define MIN_INTERPRETER_SHARE 0.10
#define MIN_STRETCH 2
/* With fewer samples a share of one half is uncertain by more than ten points. */
#define MIN_SAMPLES 100
/* A leak of three mean intervals goes unsampled one time in twenty. */
#define INTERVALS_IN_SURE_LEAK 3

static void
free_note (gpointer data)
{
  StkQualityNote *note = data;

  g_free (note->kind);
  g_free (note->text);
  g_free (note->remedy);
  g_free (note);
}

G_GNUC_PRINTF (4, 5)
static void
add_note (GPtrArray *notes, const char *kind, const char *remedy, const char *format, ...)
{
  StkQualityNote *note = g_new (StkQualityNote, 1);
  va_list arguments;

  va_start (arguments, format);
  *note =
      (StkQualityNote){ g_strdup (kind), g_strdup_vprintf (format, arguments), g_strdup (remedy) };
  va_end (arguments);
  g_ptr_array_add (notes, note);
}

/* The profile's own notice knows the cause better. */
static gboolean
has_notice (const StkProfile *profile, const char *kind)
{
  for (guint32 i = 0; i < profile->n_notices; i++)
    if (g_str_equal (profile->strings[profile->notices[i].kind], kind))
      return TRUE;
  return FALSE;
}

gboolean
stk_profile_is_empty (const StkProfile *profile)
{
  return profile->n_samples == 0 && profile->n_allocations == 0 && profile->n_churns == 0
         && profile->n_waits == 0 && profile->n_values == 0;
}

static gpointer
compute_stretch (const StkProfile *profile)
{
  gint64 state_ns[STK_N_STATES] = { 0 };
  double stretch;

  for (guint32 i = 0; i < profile->n_samples; i++)
    stk_accumulate (&state_ns[profile->samples[i].state], MAX (profile->samples[i].weight_ns, 0));
  stretch = 1 + stk_fraction (state_ns[STK_STATE_PREEMPTED], state_ns[STK_STATE_RUNNING]);
  return g_memdup2 (&stretch, sizeof stretch);
}

double
stk_profile_get_stretch (const StkProfile *profile)
{
  static const StkDerivation derivation = { compute_stretch, g_free };

  return *(const double *) stk_profile_derive (profile, &derivation);
}

static void
note_losses (GPtrArray *notes, const StkProfile *profile, gint64 n_samples)
{
  const StkProfileInfo *info = &profile->info;
  gint64 n_lost = stk_to_signed (info->lost_samples);
  gint64 n_cut = stk_to_signed (info->cut_stacks);
  g_autofree char *lost = stk_format_percent (n_lost, stk_add (n_samples, n_lost));
  g_autofree char *cut = stk_format_percent (n_cut, MAX (n_samples, n_cut));
  const char *slow_down = _ ("Record with a lower --frequency.");

  if (info->truncated && !has_notice (profile, "truncated"))
    add_note (notes, "truncated", "", "%s",
              _ ("The file stops short of its end, so the last events are missing."));
  if (n_lost > 0 && !has_notice (profile, "lost-samples"))
    add_note (notes, "lost-samples", slow_down,
              _ ("%s of the samples were lost because the recorder fell behind."), lost);
  if (info->lost_records > 0 && !has_notice (profile, "lost-records"))
    add_note (notes, "lost-records", slow_down, "%s",
              _ ("Some events other than samples were lost, so names or threads may be missing."));
  if ((double) n_cut > MIN_CUT_SHARE * (double) n_samples && !has_notice (profile, "cut-stacks"))
    add_note (notes, "cut-stacks",
              _ ("Self values are right. Very deep stacks and code without unwind tables cause "
                 "this; build such code with -fasynchronous-unwind-tables."),
              _ ("%s of the stacks lack their outer frames, and start at %s."), cut, STK_NAME_CUT);
}

/* A program with an interpreter linked into it is known by that interpreter's loop. */
static gboolean
is_interpreter_loop (const char *name)
{
  return g_str_equal (name, "luaV_execute") || g_str_has_prefix (name, "lj_BC_")
         || g_str_has_prefix (name, "Perl_runops_") || g_str_equal (name, "JS_CallInternal");
}

/* For each module, the value of the stacks in which it runs a script that they don't show. */
static gint64 *
weigh_unseen_scripts (const StkProfile *profile, const StkWeights *weights)
{
  const StkModuleId shown = G_MAXUINT32;
  const StkProvenance *known = stk_provenances_get (profile);
  const StkStackWork *works = stk_stack_works_get (profile);
  g_autofree StkModuleId *of_stack = g_new0 (StkModuleId, profile->n_stacks);
  g_autofree guint8 *is_interpreter = g_new (guint8, profile->n_modules);
  g_autofree guint8 *runs_script = g_new (guint8, profile->n_functions);
  gint64 *values = g_new0 (gint64, profile->n_modules);

  for (StkModuleId id = 0; id < profile->n_modules; id++)
    is_interpreter[id] = stk_module_is_interpreter (profile, id);
  for (StkFunctionId id = 0; id < profile->n_functions; id++)
    runs_script[id] = is_interpreter[profile->functions[id].module]
                      || is_interpreter_loop (stk_profile_get_function_name (profile, id));

  for (StkStackId id = 1; id < profile->n_stacks; id++)
    {
      const StkStack *stack = &profile->stacks[id];
      StkFunctionId function = profile->locations[profile->frames[stack->frame].location].function;

      of_stack[id] = of_stack[stack->parent];
      if (!stk_language_is_native (known[function].language)
          || works[id].work != STK_RUNTIME_WORK_NONE)
        of_stack[id] = shown;
      else if (of_stack[id] != shown && runs_script[function])
        of_stack[id] = profile->functions[function].module;
      if (of_stack[id] != shown && of_stack[id] != 0)
        stk_accumulate (&values[of_stack[id]], weights->of_stack[id]);
    }
  return values;
}

/* Returns the interpreter's module, or 0. Its debug symbols would not name the script's functions.
 */
static StkModuleId
note_unseen_script (GPtrArray *notes, const StkFunctionList *list, const StkSelection *all)
{
  const StkProfile *profile = list->profile;
  g_autoptr (StkWeights) weights = stk_weights_get (profile, all, NULL, NULL);
  g_autofree gint64 *values = weights != NULL ? weigh_unseen_scripts (profile, weights) : NULL;
  g_autofree char *share = NULL;
  StkModuleId most = 0;

  for (StkModuleId id = 1; id < profile->n_modules && values != NULL; id++)
    most = values[id] > values[most] ? id : most;
  if (most == 0 || stk_fraction (values[most], list->total) < MIN_INTERPRETER_SHARE)
    return 0;

  share = stk_format_percent (values[most], list->total);
  if (!has_notice (profile, "unknown-runtime"))
    add_note (notes, "unknown-runtime",
              _ ("The language's own profiler shows them. “stoker check” lists the languages whose "
                 "functions Stoker records."),
              _ ("The script's functions are not shown: %s of the profile has only the frames of "
                 "its interpreter, in %s."),
              share, profile->strings[profile->modules[most].name]);
  return most;
}

static void
note_unnamed_modules (GPtrArray *notes, const StkFunctionList *list, StkModuleId interpreter)
{
  const StkProfile *profile = list->profile;
  g_autofree gint64 *unnamed = g_new0 (gint64, profile->n_modules);

  for (guint i = 0; i < list->rows->len; i++)
    {
      const StkFunctionCost *cost = &g_array_index (list->rows, StkFunctionCost, i);
      const StkFunction *function = &profile->functions[cost->function];

      if (function->flags & STK_FUNCTION_UNNAMED)
        stk_accumulate (&unnamed[function->module], cost->self);
    }

  for (StkModuleId id = 0; id < profile->n_modules && list->total > 0; id++)
    if (stk_fraction (unnamed[id], list->total) >= MIN_UNNAMED_SHARE
        && (id == 0 || id != interpreter))
      {
        const StkModule *module = &profile->modules[id];
        g_autofree char *share = stk_format_percent (unnamed[id], list->total);
        const char *remedy = _ ("Install its debug symbols, or give their folder with --symbols.");

        if ((module->flags & STK_MODULE_KERNEL) && profile->info.truncated)
          remedy = _ ("The file ends before the kernel's names. Record again, to the end.");
        else if (module->flags & STK_MODULE_KERNEL)
          remedy = _ ("Record as root to name the kernel's functions.");
        else if (id == 0 || (module->flags & STK_MODULE_JIT))
          remedy = _ ("Have the runtime write a perf map, as node --perf-basic-prof does.");
        else if (module->build_id != 0)
          remedy = _ ("Install its debug symbols, give their folder with --symbols, or download a "
                      "distribution's with --debuginfod.");
        add_note (notes, "no-symbols", remedy, _ ("%s of the profile is in unnamed code of %s."),
                  share, module->name != 0 ? profile->strings[module->name] : _ ("no known file"));
      }
}

static void
note_sampled_heap (GPtrArray *notes, const StkProfile *profile)
{
  const char *property = stk_profile_get_property (profile, STK_PROPERTY_HEAP_INTERVAL);
  double interval = property != NULL ? g_ascii_strtod (property, NULL) : 0;
  g_autofree char *size = stk_format_reading (INTERVALS_IN_SURE_LEAK * interval, STK_UNIT_BYTES);
  const char *remedy = _ ("For exact figures, record with --heap-interval exact.");

  if (!stk_heap_is_sampled (profile))
    return;
  if (interval > 0)
    add_note (notes, "sampled-heap", remedy,
              _ ("Allocations were sampled: memory figures are estimates, the peak tends high, and "
                 "a leak of less than %s may have been missed."),
              size);
  else
    add_note (
        notes, "sampled-heap", remedy, "%s",
        _ ("Allocations were sampled: memory figures are estimates, and the peak tends high."));
}

static void
note_unchecked (GPtrArray *notes, const StkProfile *profile)
{
  g_autofree char *gap = stk_leak_check_describe_gap (profile);

  if (gap != NULL && stk_profile_has_leak_checks (profile) && (profile->info.data & STK_DATA_HEAP))
    add_note (notes, "leaks-not-checked", "", "%s", gap);
}

GPtrArray *
stk_quality_notes_new (const StkProfile *profile, GCancellable *cancellable, GError **error)
{
  g_autoptr (StkSelection) all = stk_selection_new (NULL);
  g_autoptr (StkFunctionList) list = stk_function_list_new (profile, all, cancellable, error);
  gint64 n_samples = 0;
  StkModuleId interpreter;
  GPtrArray *notes;

  if (list == NULL)
    return NULL;

  for (guint32 i = 0; i < profile->n_samples; i++)
    n_samples += profile->samples[i].count;

  notes = g_ptr_array_new_with_free_func (free_note);
  for (const StkNotice *row = profile->notices; row < profile->notices + profile->n_notices; row++)
    if (row->text != 0)
      add_note (notes, profile->strings[row->kind], profile->strings[row->remedy], "%s",
                profile->strings[row->text]);

  if (stk_profile_is_empty (profile))
    add_note (notes, "empty", "", "%s", _ ("The profile is empty: it holds no stacks."));
  note_losses (notes, profile, n_samples);
  interpreter = note_unseen_script (notes, list, all);
  if (n_samples > 0 && n_samples < MIN_SAMPLES && (profile->info.data & STK_DATA_CPU))
    add_note (notes, "few-samples", _ ("Record a longer run, or raise --frequency."),
              ngettext ("There is only %u CPU sample, so shares of CPU time are rough.",
                        "There are only %u CPU samples, so shares of CPU time are rough.",
                        (gulong) n_samples),
              (guint) n_samples);
  else
    note_unnamed_modules (notes, list, interpreter);
  if (n_samples >= MIN_SAMPLES && stk_profile_get_stretch (profile) >= MIN_STRETCH)
    add_note (notes, "short-of-cpus", _ ("Use fewer threads, or record on a quieter machine."),
              _ ("Threads waited for a CPU %.1f times as long as they ran, which stretches all "
                 "wall-clock times."),
              stk_profile_get_stretch (profile) - 1);
  note_sampled_heap (notes, profile);
  note_unchecked (notes, profile);
  return notes;
}
