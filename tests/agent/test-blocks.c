/* Counts, modes, stacks and threads. */
#include "recording.h"

#include <signal.h>
#include <sys/syscall.h>

#define MIB (1 << 20)

static void
test_known_sites (gconstpointer interval)
{
  g_autoptr (Recording) self = record_heap (interval, NULL, SCENE ("known"));

  assert_metric (self, "alloc-count", NULL, 1000 + 200 + 2 + 10);
  assert_metric (self, "alloc-bytes", "make_temporaries", 24000);
  assert_metric (self, "alloc-bytes", "make_overlapping", 10000);
  assert_metric (self, "temporary-count", "make_temporaries", 1000);
  assert_metric (self, "temporary-count", "make_overlapping", 100);
  assert_metric (self, "leaked-bytes", "leak_blocks", 10000);
  assert_metric (self, "leaked-count", NULL, 10);
  assert_metric (self, "peak-bytes", NULL, MIB);
  assert_metric (self, "cross-thread-count", NULL, 0);
  g_assert_null (stk_profile_get_property (self->profile, STK_PROPERTY_HEAP_INTERVAL));
  g_assert_cmpuint (self->profile->n_notices, ==, 0);
}

static void
test_realloc_edges (void)
{
  g_autoptr (Recording) self = record_exactly (SCENE ("realloc"));

  assert_metric (self, "alloc-count", "fail_to_grow", 2);
  assert_metric (self, "alloc-bytes", "resize", 10 + 20 + 4 * MIB);
  assert_metric (self, "leaked-bytes", "fail_to_grow", 77);
  assert_metric (self, "leaked-bytes", NULL, 77);
}

static void
test_sampling_has_no_bias (void)
{
  static const struct
  {
    const char *function;
    gint64 count;
    gint64 size;
  } sites[] = {
    { "allocate_tiny", 2000000, 16 },
    { "allocate_huge", 10000, MIB / 4 },
    { "allocate_in_step", 40000, 1024 },
    { "allocate_between_steps", 40000, 3072 },
  };
  g_autoptr (Recording) self = record_heap ("4K", NULL, SCENE ("biased"));

  for (gsize i = 0; i < G_N_ELEMENTS (sites); i++)
    {
      stk_assert_within_percent (recording_get (self, "alloc-count", sites[i].function),
                                 sites[i].count, 5);
      stk_assert_within_percent (recording_get (self, "alloc-bytes", sites[i].function),
                                 sites[i].count * sites[i].size, 5);
    }
  assert_metric (self, "temporary-count", NULL, recording_get (self, "alloc-count", NULL));
  assert_metric (self, "leaked-count", NULL, 0);
  g_assert_cmpstr (stk_profile_get_property (self->profile, STK_PROPERTY_HEAP_INTERVAL), ==,
                   "4096");
}

static void
test_auto_goes_over_to_sampling (void)
{
  const gint64 n_blocks = 20000000;
  g_autoptr (Recording) self = record_heap ("auto", NULL, SCENE ("churn", "20000000"));
  const StkProfile *profile = self->profile;
  const char *interval = stk_profile_get_property (profile, STK_PROPERTY_HEAP_INTERVAL);
  double variance = 0;
  double error;

  for (guint32 i = 0; i < profile->n_allocations; i++)
    {
      const StkAllocation *row = &profile->allocations[i];

      g_assert_true (i >= 100000 || row->flags == 0);
      variance += (double) row->count * (row->count - 1.0);
    }
  error = (double) (recording_get (self, "alloc-count", "make_temporaries") - n_blocks);
  g_assert_cmpfloat (error * error, <, 25 * variance);

  g_assert_nonnull (interval);
  g_assert_cmpint (g_ascii_strtoll (interval, NULL, 10), <=, 512 * 1024);
  g_assert_cmpint (profile->n_allocations - 100000, <, 3000 + profile->info.duration_ns / 100000);
}

static void
test_stacks_are_whole (void)
{
  static const char *const ends[] = {
    [1] = ";allocate_deep_down",
    [2] = "allocate_in_coroutine",
    [3] = ";allocate_in_handler",
  };
  g_autoptr (Recording) self = record_exactly (SCENE ("stacks"));

  g_assert_cmpuint (self->profile->n_allocations, ==, 4);
  for (guint32 i = 0; i < 4; i++)
    {
      const StkAllocation *row = &self->profile->allocations[i];
      g_autofree char *stack = recording_describe_stack (self, row->stack);
      g_auto (GStrv) parts = g_strsplit (stack, "allocate_deep_down", -1);
      gboolean is_too_deep = i == 1;

      g_assert_true (g_str_has_suffix (stack, ends[row->size]));
      g_assert_cmpint (g_str_has_prefix (stack, STK_NAME_CUT), ==, is_too_deep);
      if (i == 0)
        g_assert_cmpuint (g_strv_length (parts), ==, 1001);
      if (i == 0 || i == 3)
        stk_assert_contains (stack, ";main;play_stacks;");
    }
}

/* After some thousands of stacks the agent recognises them instead of unwinding. */
static void
test_repeated_stacks (void)
{
  static const char *const turns[] = { "turn_left", "turn_right", "go_straight" };
  g_autoptr (Recording) self = record_exactly (SCENE ("paths"));

  g_assert_cmpuint (self->profile->n_allocations, ==, 40000);
  for (guint32 i = 0; i < self->profile->n_allocations; i++)
    {
      const StkAllocation *row = &self->profile->allocations[i];
      g_autofree char *stack = recording_describe_stack (self, row->stack);
      g_autoptr (GString) expected = g_string_new (";main;play_paths;walk");

      for (guint64 depth = 0, path = row->size; depth < 5; depth++, path /= 3)
        g_string_append_printf (expected, ";%s;walk", turns[path % 3]);
      g_assert_cmpstr (strstr (stack, ";main;"), ==, expected->str);
    }
}

static void
test_addresses_reused_across_threads (gconstpointer interval)
{
  g_autoptr (Recording) self = record_heap (interval, NULL, SCENE ("trading"));
  const StkProfile *profile = self->profile;
  gint64 n_foreign = (gint64) stk_run_get_number (self->run, "foreign");
  gint64 n_found = 0;

  for (guint32 i = 0; i < profile->n_frees; i++)
    {
      const StkFree *row = &profile->frees[i];
      const StkAllocation *block = &profile->allocations[row->allocation];

      if (row->thread == block->thread)
        continue;
      g_assert_true (recording_stack_ends_in (self, block->stack, "make_token"));
      g_assert_true (recording_stack_ends_in (self, row->stack, "consume_token"));
      n_found += block->count;
    }

  assert_metric (self, "leaked-count", "make_token", 0);
  assert_metric (self, "leaked-count", "use_private_block", 0);
  if (g_str_equal (interval, "exact"))
    {
      g_assert_cmpint (n_found, ==, n_foreign);
      assert_metric (self, "cross-thread-bytes", NULL, 40 * n_foreign);
      assert_metric (self, "alloc-count", "make_token", stk_run_get_number (self->run, "tokens"));
    }
}

static void
test_frees_as_threads_end (void)
{
  g_autoptr (Recording) self = record_exactly (SCENE ("thread-ends"));

  assert_metric (self, "alloc-count", "build_chain", stk_run_get_number (self->run, "links"));
  assert_metric (self, "leaked-count", "build_chain", 0);
  assert_metric (self, "cross-thread-count", "build_chain", 0);
}

static void
test_many_threads (void)
{
  g_autoptr (Recording) self = record_exactly (SCENE ("crowd", "2000"));

  assert_metric (self, "alloc-count", "allocate_in_crowd", 2000);
  assert_metric (self, "peak-bytes", "allocate_in_crowd", 2000 * 64);
  assert_metric (self, "leaked-count", "allocate_in_crowd", 0);
}

/* The program then allocates more than the rings hold. */
static Recording *
start_and_signal_recorder (int signal_number)
{
  g_autofree char *name = g_strdup_printf ("gate-%d", signal_number);
  Recording *self =
      recording_start ("heap", "exact", NULL, SCENE ("churn", "1300000", stk_test_scratch (name)));

  stk_run_wait_for_output (self->run, "started");
  g_assert_no_errno (kill (self->run->pid, signal_number));
  stk_test_write (name, "", 0);
  return self;
}

static gboolean
is_target_waiting (const Recording *self)
{
  g_autofree char *children_path =
      g_strdup_printf ("/proc/%1$d/task/%1$d/children", self->run->pid);
  g_autofree char *children = NULL;
  g_autofree char *path = NULL;
  g_autofree char *call = NULL;

  /* Without these files, the test goes on at once. */
  if (!g_file_get_contents (children_path, &children, NULL, NULL))
    return TRUE;
  path = g_strdup_printf ("/proc/%d/syscall", (int) g_ascii_strtoll (children, NULL, 10));
  return !g_file_get_contents (path, &call, NULL, NULL)
         || g_str_has_prefix (call, G_STRINGIFY (SYS_nanosleep) " ");
}

static void
test_full_rings_lose_nothing (void)
{
  g_autoptr (Recording) self = start_and_signal_recorder (SIGSTOP);

  while (!is_target_waiting (self))
    {
      g_assert_cmpint (g_get_monotonic_time (), <, self->run->deadline_us);
      g_usleep (10000);
    }
  g_assert_no_errno (kill (self->run->pid, SIGCONT));
  recording_finish (self, 0);
  assert_metric (self, "alloc-count", "make_temporaries", 1300000);
  assert_metric (self, "leaked-count", "make_temporaries", 0);
}

static void
test_target_outlives_recorder (void)
{
  g_autoptr (Recording) self = start_and_signal_recorder (SIGKILL);

  stk_run_wait_for_output (self->run, "finished");
  stk_run_wait (self->run);
  stk_run_assert_status (self->run, 128 + SIGKILL);
}

static void
test_unloaded_plugins (void)
{
  const char *first = get_program ("libplugin-first.so");
  g_autoptr (Recording) self =
      record_exactly (SCENE ("plugins", first, get_program ("libplugin-second.so"), first));

  g_assert_cmpint (stk_run_get_number (self->run, "reused"), ==, 2);
  assert_metric (self, "alloc-bytes", "allocate_in_first", 2 * 100);
  assert_metric (self, "alloc-bytes", "allocate_in_second", 200);
}

static void
test_unwinding_takes_no_lock (void)
{
  g_autoptr (Recording) self = record_exactly (
      STK_ARGV (get_program ("cxx-scenes"), "unwinder", get_program ("libplugin-first.so")));

  assert_metric (self, "alloc-count", "allocate_under_loader_lock", 400);
}

void
add_block_tests (void)
{
  g_test_add_data_func ("/blocks/known-sites/exact", "exact", test_known_sites);
  g_test_add_data_func ("/blocks/known-sites/auto", "auto", test_known_sites);
  g_test_add_func ("/blocks/realloc-edges", test_realloc_edges);
  g_test_add_func ("/blocks/sampling-has-no-bias", test_sampling_has_no_bias);
  g_test_add_func ("/blocks/auto-goes-over-to-sampling", test_auto_goes_over_to_sampling);
  g_test_add_func ("/blocks/stacks-are-whole", test_stacks_are_whole);
  g_test_add_func ("/blocks/repeated-stacks", test_repeated_stacks);
  g_test_add_data_func ("/blocks/reuse/exact", "exact", test_addresses_reused_across_threads);
  g_test_add_data_func ("/blocks/reuse/sampled", "16K", test_addresses_reused_across_threads);
  g_test_add_func ("/blocks/frees-as-threads-end", test_frees_as_threads_end);
  g_test_add_func ("/blocks/many-threads", test_many_threads);
  g_test_add_func ("/blocks/full-rings-lose-nothing", test_full_rings_lose_nothing);
  g_test_add_func ("/blocks/target-outlives-recorder", test_target_outlives_recorder);
  g_test_add_func ("/blocks/unloaded-plugins", test_unloaded_plugins);
  g_test_add_func ("/blocks/unwinding-takes-no-lock", test_unwinding_takes_no_lock);
}
