#include "config.h"

#include <glib/gi18n.h>

#include "analysis/heap/leak-check.h"

static const char *const reasons[STK_N_LEAK_CHECKS] = {
  [STK_LEAK_CHECK_NONE] = N_ ("the file holds no such check"),
  [STK_LEAK_CHECK_KILLED] = N_ ("it was killed, or outlived the recording"),
  [STK_LEAK_CHECK_OTHER_ALLOCATOR] = N_ ("its allocator is not glibc's"),
  [STK_LEAK_CHECK_HIDDEN_POINTERS] = N_ ("it keeps pointers in a form that can't be followed"),
  [STK_LEAK_CHECK_ODD_HEAP] = N_ ("its heap is damaged, or laid out in an unknown way"),
  [STK_LEAK_CHECK_DENIED] = N_ ("its memory could not be read"),
  [STK_LEAK_CHECK_NOT_PAUSED] = N_ ("its threads could not be held still"),
  [STK_LEAK_CHECK_SKIPPED] = N_ ("that would have taken too much time or memory"),
  [STK_LEAK_CHECK_INCOMPLETE] = N_ ("some of its frees went unseen"),
};

gboolean
stk_profile_has_leak_checks (const StkProfile *profile)
{
  g_return_val_if_fail (profile != NULL, FALSE);

  for (StkProcessId id = 1; id < profile->n_processes; id++)
    if (profile->processes[id].leak_check != STK_LEAK_CHECK_NONE)
      return TRUE;
  return FALSE;
}

/* Returns the largest of those whose heap was recorded, but not checked. */
static const StkProcess *
find_unchecked (const StkProfile *profile, guint *count)
{
  const StkProcess *largest = NULL;

  *count = 0;
  for (const StkProcess *row = profile->processes; row < profile->processes + profile->n_processes;
       row++)
    if (row->leak_check != STK_LEAK_CHECK_NONE && !stk_process_was_checked (row))
      {
        largest = largest == NULL || row->peak_rss_bytes > largest->peak_rss_bytes ? row : largest;
        ++*count;
      }
  return largest;
}

const char *
stk_leak_check_get_name (const StkProfile *profile)
{
  guint count;

  g_return_val_if_fail (profile != NULL, NULL);

  if (!(profile->info.data & STK_DATA_LOSSES))
    return "not-checked";
  return find_unchecked (profile, &count) != NULL ? "partly-checked" : "checked";
}

char *
stk_leak_check_describe_gap (const StkProfile *profile)
{
  const StkProcess *process;
  guint count;

  g_return_val_if_fail (profile != NULL, NULL);

  process = find_unchecked (profile, &count);
  if (process == NULL)
    return profile->info.data & STK_DATA_LOSSES
               ? NULL
               : g_strdup_printf (_ ("Lost memory was not checked: %s."),
                                  _ (reasons[STK_LEAK_CHECK_NONE]));
  if (count == 1)
    return g_strdup_printf (_ ("Lost memory was not checked in “%s”: %s."),
                            profile->strings[process->name], _ (reasons[process->leak_check]));
  return g_strdup_printf (_ ("Lost memory was not checked in %u processes, such as “%s”: %s."),
                          count, profile->strings[process->name], _ (reasons[process->leak_check]));
}
