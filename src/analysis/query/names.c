#include "config.h"

#include <glib/gi18n.h>

#include "analysis/query/labels.h"
#include "analysis/query/names.h"

static const struct
{
  const char *name;
  const char *title;
} states[STK_N_STATES] = {
  [STK_STATE_RUNNING] = { "running", N_ ("Running") },
  [STK_STATE_UNKNOWN] = { "unknown", N_ ("Running or waiting") },
  [STK_STATE_PREEMPTED] = { "preempted", N_ ("Waiting for a CPU") },
  [STK_STATE_LOCK] = { "lock", N_ ("Waiting for a lock") },
  [STK_STATE_CONDITION] = { "condition", N_ ("Waiting for another thread") },
  [STK_STATE_SLEEP] = { "sleep", N_ ("Sleeping") },
  [STK_STATE_POLL] = { "poll", N_ ("Waiting for events") },
  [STK_STATE_DISK] = { "disk", N_ ("Waiting for the disk") },
  [STK_STATE_PIPE] = { "pipe", N_ ("Waiting for a pipe or socket") },
  [STK_STATE_CHILD] = { "child", N_ ("Waiting for a child process") },
  [STK_STATE_STOPPED] = { "stopped", N_ ("Stopped") },
  [STK_STATE_OTHER_WAIT] = { "other", N_ ("Waiting for something else") },
  [STK_STATE_JOIN] = { "join", N_ ("Waiting for a thread to end") },
};

const char *
stk_function_get_plain_name (const StkProfile *profile, StkFunctionId function)
{
  const char *name = stk_profile_get_function_name (profile, function);

  return *name != '\0' ? name : STK_NAME_UNKNOWN;
}

const char *
stk_function_get_name (const StkProfile *profile, StkFunctionId function)
{
  const char *label = stk_function_get_label (profile, function);

  return label != NULL ? label : stk_function_get_plain_name (profile, function);
}

gboolean
stk_function_is (const StkProfile *profile,
                 StkFunctionId function,
                 const char *name,
                 const char *module)
{
  const char *plain = stk_function_get_plain_name (profile, function);

  return g_str_has_prefix (name, plain)
         && (g_str_equal (plain, name)
             || g_str_equal (stk_function_get_name (profile, function), name))
         && (module == NULL
             || g_str_equal (stk_profile_get_module_name (profile, function), module));
}

static gboolean
is_better_known (const StkFunction *function, const StkFunction *other)
{
  return (function->file != 0 && other->file == 0)
         || (function->language != 0 && other->language == 0);
}

StkFunctionId
stk_function_find (const StkProfile *profile, const char *name, const char *module)
{
  StkFunctionId found = 0;

  /* A frame is named before its debug information is read, which leaves a row without a file. */
  for (StkFunctionId function = 1; function < profile->n_functions; function++)
    if (stk_function_is (profile, function, name, module)
        && (found == 0
            || is_better_known (&profile->functions[function], &profile->functions[found])))
      found = function;
  return found;
}

static gpointer
find_unknown (const StkProfile *profile)
{
  StkFunctionId function = stk_function_find (profile, STK_NAME_UNKNOWN, "");

  return g_memdup2 (&function, sizeof function);
}

StkFunctionId
stk_function_get_unknown (const StkProfile *profile)
{
  static const StkDerivation derivation = { find_unknown, g_free };

  return *(const StkFunctionId *) stk_profile_derive (profile, &derivation);
}

const char *
stk_thread_get_name (const StkProfile *profile, StkThreadId thread)
{
  const StkThread *row = &profile->threads[thread];

  return profile->strings[row->name != 0 ? row->name : profile->processes[row->process].name];
}

char *
stk_thread_describe (const StkProfile *profile, StkThreadId thread)
{
  const char *name = stk_thread_get_name (profile, thread);
  gint64 tid = profile->threads[thread].tid;

  if (tid == 0)
    return g_strdup (*name != '\0' ? name : _ ("unknown thread"));
  return g_strdup_printf ("%s (%" G_GINT64_FORMAT ")", *name != '\0' ? name : _ ("thread"), tid);
}

const char *
stk_state_get_name (StkThreadState state)
{
  g_return_val_if_fail (state < STK_N_STATES, "");

  return states[state].name;
}

const char *
stk_state_get_title (StkThreadState state)
{
  g_return_val_if_fail (state < STK_N_STATES, "");

  return _ (states[state].title);
}

gboolean
stk_name_is (const char *name, const char *wanted)
{
  gsize length = strlen (wanted);

  return strncmp (name, wanted, length) == 0
         && (name[length] == '\0' || name[length + (name[length] == ' ')] == '('
             || g_str_has_prefix (name + length, "[abi:"));
}
