#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/procfs.h"
#include "formats/load.h"
#include "record/session/permissions.h"
#include "recording.h"

#define STEAL_COLUMN 8
#define MAX_DISTURBED_RUNS 3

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

Recording *
recording_start (const StkRunOptions *options, const char *const *arguments)
{
  g_autoptr (GStrvBuilder) builder = g_strv_builder_new ();
  Recording *self = g_new0 (Recording, 1);
  g_auto (GStrv) argv = NULL;
  struct stat status;
  StkTaskStat stat_of_recorder;

  self->path = new_capture_path ();
  g_strv_builder_add_many (builder, "stoker", "record", "-o", self->path, NULL);
  g_strv_builder_addv (builder, (const char **) arguments);
  argv = g_strv_builder_end (builder);
  self->run = stk_test_start (options != NULL ? options : &as_is, (const char *const *) argv);

  while ((stat (self->path, &status) != 0 || status.st_size == 0)
         && stk_proc_read_stat (self->run->pid, 0, &stat_of_recorder)
         && !stk_task_stat_is_dead (&stat_of_recorder))
    stk_run_pause (self->run);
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

void
recording_wait_for_capture (Recording *self, gint64 more_ns)
{
  for (gint64 now_us = g_get_real_time ();; stk_run_pause (self->run))
    {
      g_autoptr (StkProfile) profile = stk_load_path (self->path, NULL, NULL, NULL);

      if (profile != NULL && profile->info.started_at_us > 0
          && profile->info.started_at_us + (profile->info.duration_ns - more_ns) / STK_MICROSECOND
                 > now_us)
        return;
    }
}

Recording *
record (const StkRunOptions *options, const char *const *arguments)
{
  Recording *self = recording_start (options, arguments);

  recording_wait (self, 0);
  return self;
}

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
record_timed (const StkRunOptions *options, const char *const *arguments)
{
  for (guint n_disturbed = 0;; n_disturbed++)
    {
      gint64 stolen_ns = read_stolen_ns ();
      g_autoptr (Recording) self = record (options, arguments);

      stolen_ns = read_stolen_ns () - stolen_ns;
      if (stolen_ns <= self->profile->info.duration_ns / 25 || n_disturbed == MAX_DISTURBED_RUNS)
        return g_steal_pointer (&self);
    }
}

void
recording_free (Recording *self)
{
  g_clear_pointer (&self->profile, stk_profile_unref);
  stk_run_free (self->run);
  g_free (self);
}

void
assert_cpu_time (const StkProfile *profile, const StkRun *run, const char *function)
{
  g_autofree char *pattern = g_strdup_printf (";%s;", function);

  g_test_message ("CPU time of %s", function);
  assert_time (weigh (profile, pattern, .states = RUNNING), stk_run_get_number (run, function));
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

void
assert_one_line (const char *text, const char *part)
{
  stk_assert_contains (text, part);
  g_assert_cmpstr (strchr (text, '\n'), ==, "\n");
}
