#include "locks-test.h"

#include "formats/load.h"

Recording *
recording_start (const char *const *stoker, const char *const *command)
{
  g_autofree char *name = g_uuid_string_random ();
  g_autoptr (GPtrArray) argv = g_ptr_array_new_null_terminated (0, NULL, TRUE);
  Recording *self = g_new0 (Recording, 1);
  const char *const *parts[] = { stoker,
                                 STK_ARGV ("-o", self->path = stk_test_scratch (name), "--"),
                                 command };

  for (guint i = 0; i < G_N_ELEMENTS (parts); i++)
    for (const char *const *word = parts[i]; *word != NULL; word++)
      g_ptr_array_add (argv, (gpointer) *word);
  self->run = stk_test_start (NULL, (const char *const *) argv->pdata);
  return self;
}

void
recording_finish (Recording *self, int status)
{
  stk_run_wait (self->run);
  stk_run_assert_status (self->run, status);
  self->profile = stk_load_path (self->path, NULL, NULL, NULL);
  g_assert_nonnull (self->profile);
  check_locks (self->profile);
}

Recording *
record_locks (const char *const *command)
{
  Recording *self = recording_start (RECORD ("locks"), command);

  recording_finish (self, 0);
  return self;
}

void
recording_free (Recording *self)
{
  stk_profile_unref (self->profile);
  stk_run_free (self->run);
  g_free (self);
}

gint64
recording_get (const Recording *self, const char *metric, const char *function)
{
  g_autoptr (JsonObject) report =
      stk_test_report (self->path, STK_ARGV ("--metric", metric, "--view", "functions"));

  return function == NULL ? json_object_get_int_member (report, "total")
                          : json_object_get_int_member (
                              stk_test_find_row (report, "rows", "function", function), "self");
}

void
check_locks (const StkProfile *profile)
{
  for (StkLockId lock = 1; lock < profile->n_locks; lock++)
    {
      Totals totals = add_up (profile, lock, NULL);

      g_assert_cmpint (totals.blame_ns, ==,
                       stk_lock_type_is_idle (profile->locks[lock].type) ? 0 : totals.wait_ns);
    }

  for (guint32 i = 0; i < profile->n_waits; i++)
    for (StkStackId stack = profile->waits[i].stack; stack != 0;
         stack = profile->stacks[stack].parent)
      {
        StkModuleId module = profile->frames[profile->stacks[stack].frame].module;

        g_assert_cmpstr (profile->strings[profile->modules[module].name], !=, "libstoker-agent.so");
      }
}

StkLockId
find_lock (const StkProfile *profile, const char *name)
{
  g_autofree char *qualified = g_strconcat ("::", name, NULL);

  for (StkLockId lock = 1; lock < profile->n_locks; lock++)
    {
      const char *symbol = profile->strings[profile->locks[lock].symbol];

      if (g_str_equal (symbol, name) || g_str_has_suffix (symbol, qualified))
        return lock;
    }
  g_error ("No lock is named %s", name);
}

gboolean
stack_has (const StkProfile *profile, StkStackId stack, const char *function)
{
  for (; stack != 0; stack = profile->stacks[stack].parent)
    for (StkLocationId location = profile->frames[profile->stacks[stack].frame].location;
         location != 0; location = profile->locations[location].inlined_into)
      if (g_str_equal (
              stk_profile_get_function_name (profile, profile->locations[location].function),
              function))
        return TRUE;
  return FALSE;
}

Totals
add_up (const StkProfile *profile, StkLockId lock, const char *function)
{
  Totals totals = { 0 };

  for (const StkWait *row = profile->waits; row < profile->waits + profile->n_waits; row++)
    if (row->lock == lock && (function == NULL || stack_has (profile, row->stack, function)))
      {
        totals.count += row->count;
        totals.wait_ns += row->wait_ns;
        totals.longest_ns = MAX (totals.longest_ns, row->longest_ns);
      }

  for (const StkBlame *row = profile->blames; row < profile->blames + profile->n_blames; row++)
    if (row->lock == lock && (function == NULL || stack_has (profile, row->stack, function)))
      totals.blame_ns += row->wait_ns;
  return totals;
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  add_totals_tests ();
  add_kernel_tests ();
  add_recording_tests ();
  add_contention_tests ();
  return g_test_run ();
}
