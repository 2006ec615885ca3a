#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/procfs.h"
#include "formats/load.h"
#include "record/session/permissions.h"
#include "recording.h"

#define STEAL_COLUMN 8

static gint64 stolen_at_start_ns;

/* A recorder that waits long for a CPU sees sleeps late, so it goes ahead of other jobs if it may.
 */
static void
raise_priority (gpointer data)
{
  setpriority (PRIO_PROCESS, 0, -15);
}

const StkRunOptions as_is = { .child_setup = raise_priority };
const StkRunOptions as_user = { .unprivileged = TRUE, .child_setup = raise_priority };
const StkRunOptions without_perf = { .unprivileged = TRUE,
                                     .deny_perf = TRUE,
                                     .child_setup = raise_priority };

static void
add_variant (const char *path, const char *name, const StkRunOptions *options, GTestDataFunc test)
{
  g_autofree char *full_path = g_strjoin ("/", path, name, NULL);

  g_test_add_data_func (full_path, options, test);
}

void
add_perf_tests (const char *path, GTestDataFunc test)
{
  if (geteuid () == 0)
    add_variant (path, "root", &as_is, test);
  add_variant (path, "user", &as_user, test);
}

void
add_user_tests (const char *path, GTestDataFunc test)
{
  add_variant (path, "user", &as_user, test);
  add_variant (path, "without-perf", &without_perf, test);
}

gboolean
can_record (const StkRunOptions *options)
{
  gint64 paranoid = 0;

  stk_proc_read_setting ("perf_event_paranoid", &paranoid);
  if (options->deny_perf
      || (stk_permissions_check_perf (STK_PERF_OWN_PROCESSES).reason == NULL
          && (paranoid <= 2 || !options->unprivileged)))
    return TRUE;

  g_test_skip ("perf_event_open is denied here");
  return FALSE;
}

gboolean
require_root (void)
{
  if (geteuid () != 0)
    g_test_skip ("This needs root");
  return geteuid () == 0;
}

const char *
scenes (const char *name)
{
  g_autofree char *path = g_strconcat ("tests/programs/", name, NULL);

  return stk_test_built (path);
}

const char *
new_capture_path (void)
{
  static guint n_made;
  g_autofree char *name = g_strdup_printf ("%u.stoker", n_made++);

  return stk_test_scratch (name);
}

StkProfile *
load_capture (const char *path)
{
  g_autoptr (GError) error = NULL;
  StkProfile *profile = stk_load_path (path, NULL, NULL, &error);

  g_assert_no_error (error);
  return profile;
}

/* What a virtual machine's host has taken from all CPUs. Perf's clock counts it as running. */
static gint64
read_stolen_ns (void)
{
  g_autofree char *text = NULL;
  gint64 n_ticks = 0;
  char *rest;

  g_assert_true (g_file_get_contents ("/proc/stat", &text, NULL, NULL));
  rest = text + strlen ("cpu");
  for (guint i = 0; i < STEAL_COLUMN; i++)
    n_ticks = strtoll (rest, &rest, 10);
  return n_ticks * STK_SECOND / sysconf (_SC_CLK_TCK);
}

Recording *
recording_start (const StkRunOptions *options, const char *const *arguments)
{
  g_autoptr (GStrvBuilder) builder = g_strv_builder_new ();
  Recording *self = g_new0 (Recording, 1);
  g_auto (GStrv) argv = NULL;
  struct stat status;
  StkTaskStat stat_of_recorder;

  stolen_at_start_ns = read_stolen_ns ();
  self->path = new_capture_path ();
  g_strv_builder_add_many (builder, "stoker", "record", "-o", self->path, NULL);
  g_strv_builder_addv (builder, (const char **) arguments);
  argv = g_strv_builder_end (builder);
  self->run = stk_test_start (options != NULL ? options : &as_is, (const char *const *) argv);

  while ((stat (self->path, &status) != 0 || status.st_size == 0)
         && stk_proc_read_stat (self->run->pid, 0, &stat_of_recorder)
         && !stk_task_stat_is_dead (&stat_of_recorder))
    {
      g_assert_cmpint (g_get_monotonic_time (), <, self->run->deadline_us);
      g_usleep (2000);
    }
  return self;
}

void
recording_wait (Recording *self, int status)
{
  stk_run_wait (self->run);
  stk_run_assert_status (self->run, status);
  self->profile = load_capture (self->path);
  g_assert_false (self->profile->info.truncated);
}

Recording *
record (const StkRunOptions *options, const char *const *arguments)
{
  Recording *self = recording_start (options, arguments);

  recording_wait (self, 0);
  return self;
}

void
recording_free (Recording *self)
{
  g_clear_pointer (&self->profile, stk_profile_unref);
  stk_run_free (self->run);
  g_free (self);
}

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

double
get_stolen_percent (double of_ns)
{
  return MIN (100 * (double) (read_stolen_ns () - stolen_at_start_ns) / of_ns, 30);
}

double
without_unreported_theft (double actual_ns, double expected_ns)
{
  double tick_ns =
      stolen_at_start_ns > 0 ? (double) STK_SECOND / (double) sysconf (_SC_CLK_TCK) : 0;

  return actual_ns - CLAMP (actual_ns - expected_ns, 0, tick_ns);
}

void
assert_cpu_time (const StkProfile *profile,
                 const char *function,
                 double expected_ns,
                 double percent)
{
  g_autofree char *pattern = g_strdup_printf (";%s;", function);
  double found_ns = weigh (profile, pattern, .states = RUNNING);
  double kernel_ns = MIN (weigh (profile, ";\\[kernel\\];$"), expected_ns / 10);

  g_test_message ("%s: %.0f ns, of its own %.0f", function, found_ns, expected_ns);
  assert_time (found_ns + CLAMP (expected_ns - found_ns, 0, kernel_ns), expected_ns, percent);
}

StkThreadId
find_thread (const StkProfile *profile, const char *name)
{
  for (StkThreadId id = 1; id < profile->n_threads; id++)
    if (g_str_equal (profile->strings[profile->threads[id].name], name))
      return id;
  return 0;
}

guint
count_threads (const StkProfile *profile, const char *name)
{
  guint n_threads = 0;

  for (StkThreadId id = 1; id < profile->n_threads; id++)
    n_threads += g_str_equal (profile->strings[profile->threads[id].name], name);
  return n_threads;
}

const char *
find_notice (const StkProfile *profile, const char *kind)
{
  for (guint i = 0; i < profile->n_notices; i++)
    if (g_str_equal (profile->strings[profile->notices[i].kind], kind))
      return profile->strings[profile->notices[i].text];
  return NULL;
}

gint64
get_lifetime (const StkProfile *profile, StkThreadId thread)
{
  return MIN (profile->threads[thread].end_ns, profile->info.duration_ns)
         - profile->threads[thread].start_ns;
}

void
assert_one_line (const char *text, const char *part)
{
  stk_assert_contains (text, part);
  g_assert_cmpstr (strchr (text, '\n'), ==, "\n");
}
