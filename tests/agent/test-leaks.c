/* Lost memory, and the findings about memory. */
#include "recording.h"

#include <signal.h>

#define MIB (1 << 20)
#define LEAKS(...) STK_ARGV (get_program ("leaks"), __VA_ARGS__)

static JsonObject *
report_heap (const Recording *self)
{
  return stk_test_report (self->path, STK_ARGV ("--view", "heap", "--limit", "0"));
}

static gint64
get_site (JsonObject *report, const char *function, const char *member)
{
  JsonObject *row = stk_test_find_row (report, "rows", "function", function);

  return row != NULL ? json_object_get_int_member (row, member) : 0;
}

static gint64
sum_losses (const Recording *self, StkLossKind kind, gboolean by_count)
{
  gint64 sum = 0;

  for (guint32 i = 0; i < self->profile->n_losses; i++)
    if (self->profile->losses[i].kind == kind)
      sum += by_count ? self->profile->losses[i].count : (gint64) self->profile->losses[i].bytes;
  return sum;
}

static void
assert_planted (const Recording *self)
{
  g_autoptr (JsonObject) report = report_heap (self);
  gint64 n_in_thread = get_site (report, "lose_in_thread", "lost_count");

  g_assert_cmpstr (json_object_get_string_member (report, "leak_check"), ==, "checked");
  g_assert_cmpint (get_site (report, "lose_plain", "lost_bytes"), ==, 10000);
  /* These fill 70 MB. A word that is half a pointer and half a number points there one time in 60.
   */
  g_assert_cmpint (n_in_thread, >=, 698);
  g_assert_cmpint (n_in_thread, <=, 700);
  g_assert_cmpint (get_site (report, "lose_last_in_thread", "lost_bytes"), ==, 123);
  g_assert_cmpint (get_site (report, "lose_large", "lost_bytes"), ==, MIB);
  g_assert_cmpint (get_site (report, "lose_behind_freed", "lost_bytes"), ==, 333);
  g_assert_cmpint (get_site (report, "lose_list", "lost_count"), ==, 10);
  g_assert_cmpint (get_site (report, "forget_threads", "lost_count"), ==, 3);
  g_assert_cmpint (sum_losses (self, STK_LOSS_MAPPING, FALSE), ==, 4 * MIB);
  /* With the cycle, and nothing else. */
  g_assert_cmpint (sum_losses (self, STK_LOSS_BLOCK, TRUE), ==,
                   100 + n_in_thread + 1 + 1 + 1 + 1 + 1);
  g_assert_cmpint (sum_losses (self, STK_LOSS_INDIRECT, TRUE), ==, 9 + 1);
}

static void
test_at_exit (gconstpointer scene)
{
  g_autoptr (Recording) self = record_exactly (LEAKS (scene));

  assert_planted (self);
}

static void
test_at_stop (gconstpointer collect)
{
  g_autoptr (Recording) self = recording_start (collect, "exact", NULL, LEAKS ("wait"));

  stk_run_wait_for_output (self->run, "ready");
  kill (self->run->pid, SIGTERM);
  recording_finish (self, 128 + SIGTERM);
  assert_planted (self);
  g_assert_cmpuint (self->profile->processes[1].leak_check, ==, STK_LEAK_CHECK_AT_STOP);
}

/* As Ctrl-C does, it signals the program itself, which has no handler. */
static void
test_interrupted (gconstpointer collect)
{
  g_autoptr (Recording) self = recording_start (collect, "exact", NULL, LEAKS ("interrupt"));

  recording_finish (self, 128 + SIGINT);
  assert_planted (self);
  g_assert_cmpuint (self->profile->processes[1].leak_check, ==, STK_LEAK_CHECK_AT_STOP);
}

static void
test_sleeps_go_on (void)
{
  g_autoptr (Recording) self = recording_start ("heap", "exact", NULL, LEAKS ("doze"));

  stk_run_wait_for_output (self->run, "ready");
  kill (self->run->pid, SIGTERM);
  recording_finish (self, 0);

  /* Begun anew, they would take 1,600 ms. */
  for (char key[] = "slept0"; key[5] < '5'; key[5]++)
    {
      g_assert_cmpfloat (stk_run_get_number (self->run, key), >=, 1000);
      g_assert_cmpfloat (stk_run_get_number (self->run, key), <, 1500);
    }
}

static void
test_sampled (void)
{
  g_autoptr (Recording) self = record_heap ("64K", NULL, LEAKS ("plant"));
  g_autoptr (JsonObject) report = report_heap (self);

  stk_assert_within_percent (json_object_get_int_member (report, "lost_bytes"), 70000000 + 5 * MIB,
                             12);
}

static void
assert_not_checked (const Recording *self, StkLeakCheck reason)
{
  g_autoptr (JsonObject) heap = report_heap (self);
  g_autoptr (JsonObject) summary = stk_test_report (self->path, NULL);

  g_assert_cmpuint (self->profile->processes[1].leak_check, ==, reason);
  g_assert_cmpstr (json_object_get_string_member (heap, "leak_check"), ==, "not-checked");
  g_assert_false (json_object_has_member (heap, "lost_bytes"));
  g_assert_null (stk_test_find_row (summary, "findings", "kind", "leak"));
}

static void
test_killed (void)
{
  g_autoptr (Recording) self = recording_start ("heap", "exact", NULL, LEAKS ("die"));

  recording_finish (self, 128 + SIGKILL);
  assert_not_checked (self, STK_LEAK_CHECK_KILLED);
}

static void
test_other_allocator (void)
{
  g_autoptr (Recording) self =
      record_heap ("exact", get_program ("liballocator.so"), LEAKS ("index", "10"));

  assert_not_checked (self, STK_LEAK_CHECK_OTHER_ALLOCATOR);
}

static char *
list_memory_findings (const char *const *command)
{
  g_autoptr (Recording) self = record_exactly (command);
  g_autoptr (JsonObject) summary = stk_test_report (self->path, NULL);
  JsonArray *findings = json_object_get_array_member (summary, "findings");
  GString *text = g_string_new (NULL);

  for (guint i = 0; i < json_array_get_length (findings); i++)
    g_string_append_printf (
        text, "%s %s;",
        json_object_get_string_member (json_array_get_object_element (findings, i), "kind"),
        json_object_get_string_member (json_array_get_object_element (findings, i), "function"));
  return g_string_free (text, FALSE);
}

static void
test_findings (void)
{
  g_autofree char *of_server = list_memory_findings (LEAKS ("serve"));
  g_autofree char *of_spike = list_memory_findings (LEAKS ("spike"));
  g_autofree char *of_index = list_memory_findings (LEAKS ("index", "100000"));

  g_assert_cmpstr (of_server, ==, "leak drip;growth hoard;");
  g_assert_cmpstr (of_spike, ==, "peak spike;");
  g_assert_cmpstr (of_index, ==, "");
}

static void
test_resident (void)
{
  g_autoptr (Recording) self = record_exactly (LEAKS ("pool"));
  g_autoptr (JsonObject) report = report_heap (self);
  JsonObject *size =
      json_object_get_object_member (json_object_get_object_member (report, "size"), "highest");

  stk_assert_within_percent (json_object_get_int_member (size, "live_heap_bytes"), 4000000, 1);
  stk_assert_within_percent (json_object_get_int_member (size, "free_heap_bytes"), 12100000, 5);
  stk_assert_within_percent (json_object_get_int_member (size, "other_bytes"), 64 * MIB, 10);
  stk_assert_within_percent (json_object_get_int_member (size, "resident_bytes"),
                             self->profile->processes[1].peak_rss_bytes, 5);
  stk_assert_within_percent (get_site (report, "fill_pool", "resident_bytes"), 64 * MIB, 10);
}

static void
test_resident_huge_pages (void)
{
  g_autoptr (Recording) self = record_exactly (LEAKS ("huge-pages"));
  g_autoptr (JsonObject) report = report_heap (self);

  stk_assert_within_percent (get_site (report, "fill_huge_pages", "resident_bytes"), 192 * MIB, 10);
}

void
add_leak_tests (void)
{
  g_test_add_data_func ("/leaks/at-exit", "plant", test_at_exit);
  g_test_add_data_func ("/leaks/at-quick-exit", "quick", test_at_exit);
  g_test_add_data_func ("/leaks/at-stop", "heap", test_at_stop);
  g_test_add_data_func ("/leaks/at-stop-with-sampler", "heap,cpu", test_at_stop);
  g_test_add_data_func ("/leaks/interrupted", "heap", test_interrupted);
  g_test_add_data_func ("/leaks/interrupted-with-sampler", "heap,cpu", test_interrupted);
  g_test_add_func ("/leaks/sleeps-go-on", test_sleeps_go_on);
  g_test_add_func ("/leaks/sampled", test_sampled);
  g_test_add_func ("/leaks/killed", test_killed);
  g_test_add_func ("/leaks/other-allocator", test_other_allocator);
  g_test_add_func ("/leaks/resident", test_resident);
  g_test_add_func ("/leaks/resident-huge-pages", test_resident_huge_pages);
  g_test_add_func ("/leaks/findings", test_findings);
}
