#include "config.h"

#include "analysis/query/runtime-work.h"

#include <glib/gi18n.h>

#include "analysis/metrics/weights.h"
#include "analysis/query/conventions.h"
#include "analysis/query/names.h"
#include "analysis/query/origin.h"
#include "analysis/query/units.h"
#include "base/arithmetic.h"

#define MIN_SHARE 0.01

/* After Stoker's labels come the functions that other profilers' files have in their place, and
 * those of runtimes whose frames stay in stacks.
 */
/* NOLINTBEGIN(bugprone-suspicious-missing-comma) */
static const char *const markers[STK_N_RUNTIME_WORKS] = {
  [STK_RUNTIME_WORK_GARBAGE_COLLECTION] =
      "^\\Q" STK_NAME_GARBAGE_COLLECTION "\\E$"
      "|^\\(garbage collect(or|ion)\\)$|^v8::internal::Heap::CollectGarbage\\b"
      "|^runtime\\.(gcBgMarkWorker|gcAssistAlloc|gcStart|gcMarkDone|bgsweep|bgscavenge|_GC)\\b",
  [STK_RUNTIME_WORK_COMPILATION] = "^\\Q" STK_NAME_COMPILATION "\\E$"
                                   "|^CompileBroker::compiler_thread_loop\\b",
  [STK_RUNTIME_WORK_UPKEEP] = "^\\Q" STK_NAME_INTERPRETER "\\E$|^\\Q" STK_NAME_RUNTIME "\\E$"
                              "|^(JNI_CreateJavaVM|coreclr_initialize|hostfxr_main\\w*)$"
                              "|^\\((program|idle)\\)$|^runtime\\.(sysmon|forcegchelper|mstart|"
                              "mcall|goschedImpl|preemptPark)(\\.abi0)?$",
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */

/* What a call of the function makes of a stack, if anything. */
static StkStackWork
classify (const StkProfile *profile, StkFunctionId id, StkOrigin origin)
{
  static GRegex *regexes[STK_N_RUNTIME_WORKS];
  const char *name = stk_profile_get_function_name (profile, id);

  for (StkRuntimeWork work = 1; work < STK_N_RUNTIME_WORKS; work++)
    if (g_regex_match (stk_regex_get (&regexes[work], markers[work]), name, G_REGEX_MATCH_ANCHORED,
                       NULL))
      return (StkStackWork){ work };
  return (StkStackWork){ .has_user_code =
                             origin == STK_ORIGIN_USER
                             && !(profile->functions[id].flags & STK_FUNCTION_UNNAMED) };
}

static gpointer
compute (const StkProfile *profile)
{
  const StkProvenance *known = stk_provenances_get (profile);
  g_autofree StkStackWork *of_function = g_new0 (StkStackWork, profile->n_functions);
  StkStackWork *all = g_new0 (StkStackWork, profile->n_stacks);

  for (StkFunctionId id = 1; id < profile->n_functions; id++)
    of_function[id] = classify (profile, id, known[id].origin);

  for (StkStackId id = 1; id < profile->n_stacks; id++)
    {
      StkLocationId chain[STK_MAX_INLINE_DEPTH];

      all[id] = all[profile->stacks[id].parent];
      for (guint i = stk_frame_get_locations (profile, profile->stacks[id].frame, chain); i-- > 0;)
        {
          StkStackWork step = of_function[profile->locations[chain[i]].function];

          if (step.has_user_code)
            all[id] = step;
          else if (step.work != STK_RUNTIME_WORK_NONE)
            all[id].work = step.work;
        }
    }
  return all;
}

const StkStackWork *
stk_stack_works_get (const StkProfile *profile)
{
  static const StkDerivation derivation = { compute, g_free };

  return stk_profile_derive (profile, &derivation);
}

gboolean
stk_runtime_work_sum (const StkProfile *profile,
                      const StkSelection *selection,
                      StkRuntimeWorkSums *sums,
                      GCancellable *cancellable,
                      GError **error)
{
  g_autoptr (StkWeights) weights = NULL;
  const StkStackWork *works;

  g_return_val_if_fail (profile != NULL && selection != NULL && sums != NULL, FALSE);

  *sums = (StkRuntimeWorkSums){ 0 };
  if ((weights = stk_weights_get (profile, selection, cancellable, error)) == NULL)
    return FALSE;

  works = stk_stack_works_get (profile);
  for (StkStackId stack = 0; stack < profile->n_stacks; stack++)
    {
      stk_accumulate (&sums->values[works[stack].work], weights->of_stack[stack]);
      stk_accumulate (&sums->total, weights->of_stack[stack]);
    }
  return TRUE;
}

const char *
stk_runtime_work_get_name (StkRuntimeWork work)
{
  static const char *const names[STK_N_RUNTIME_WORKS] = { "program", "garbage-collection",
                                                          "compilation", "upkeep" };

  g_return_val_if_fail (work < STK_N_RUNTIME_WORKS, "");

  return names[work];
}

char *
stk_runtime_work_describe (const StkRuntimeWorkSums *sums)
{
  const char *const titles[] = {
    [STK_RUNTIME_WORK_GARBAGE_COLLECTION] = _ ("garbage collection"),
    [STK_RUNTIME_WORK_COMPILATION] = _ ("compilation"),
  };
  GString *text;

  g_return_val_if_fail (sums != NULL, NULL);

  text = g_string_new (NULL);
  for (StkRuntimeWork work = 1; work < G_N_ELEMENTS (titles); work++)
    if (stk_fraction (sums->values[work], sums->total) >= MIN_SHARE)
      {
        g_autofree char *share = stk_format_percent (sums->values[work], sums->total);

        g_string_append_printf (text, "%s%s, %s", text->len > 0 ? "; " : "", titles[work], share);
      }
  return g_string_free (text, text->len == 0);
}
