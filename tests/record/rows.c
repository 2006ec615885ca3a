#include "rows.h"

static char *
spell_stack (const StkProfile *profile, StkStackId stack)
{
  GString *text = g_string_new (";");

  for (; stack != 0; stack = profile->stacks[stack].parent)
    for (StkLocationId place = profile->frames[profile->stacks[stack].frame].location; place != 0;
         place = profile->locations[place].inlined_into)
      {
        g_string_prepend (
            text, stk_profile_get_function_name (profile, profile->locations[place].function));
        g_string_prepend_c (text, ';');
      }
  return g_string_free (text, FALSE);
}

Sum
sum_rows (const StkProfile *profile, Rows rows)
{
  g_autoptr (GRegex) regex = g_regex_new (rows.stack != NULL ? rows.stack : "", 0, 0, NULL);
  g_autofree gint8 *verdicts = g_new0 (gint8, profile->n_stacks);
  Sum sum = { 0 };

  g_assert_nonnull (regex);
  for (const StkSample *row = profile->samples; row < profile->samples + profile->n_samples; row++)
    {
      if ((rows.states != 0 && (rows.states & 1U << row->state) == 0)
          || (rows.thread_id != 0 && row->thread != rows.thread_id)
          || (rows.thread != NULL
              && !g_str_equal (rows.thread, profile->strings[profile->threads[row->thread].name])))
        continue;

      if (verdicts[row->stack] == 0)
        {
          g_autofree char *text = spell_stack (profile, row->stack);

          verdicts[row->stack] = g_regex_match (regex, text, 0, NULL) ? 1 : -1;
        }
      if (verdicts[row->stack] > 0)
        sum = (Sum){ sum.weight_ns + row->weight_ns, sum.count + row->count };
    }
  return sum;
}

gint64
get_lifetime (const StkProfile *profile, StkThreadId thread)
{
  return MIN (profile->threads[thread].end_ns, profile->info.duration_ns)
         - profile->threads[thread].start_ns;
}
