/* Programs that limit what the agent may do, or hide frees from it. Each must run as it would have,
 * as an ordinary user, with perf and without, and show no leak that is none.
 */
#include "programs/filter.h"
#include "recording.h"

#include <sys/resource.h>
#include <sys/stat.h>

typedef struct
{
  const char *name;     /* of a scene, or with a leading slash of a program */
  const char *function; /* that allocates, and leaks nothing */
  int n_blocks;
  const char *notice;
  gboolean is_notice_about_samples;
} Case;

static const Case cases[] = {
  { "address-limit", "allocate_within_limit", 2 },
  { "data-limit", "allocate_within_limit", 2 },
  { "lock-memory", "allocate_within_limit", 2 },
  { "no-clock", "fill_cache", 100, "sandboxed-program" },
  { "filter-by-handle", "fill_cache", 100, "sandboxed-program" },
  { "bare-plugin", "fill_cache", 100, "sandboxed-program" },
  { "/bare-inlined", .notice = "sandboxed-program" },
  { "/bare-unoptimised", .notice = "sandboxed-program" },
  { "/bare-by-function", .notice = "sandboxed-program" },
  { "/bare-signal-stack", "run", 1, "sampler-blocked", TRUE },
  { "free-by-alias", "fill_cache", 100 },
  { "free-by-handle", "fill_cache", 100 },
  { "stop-recorder", "fill_cache", 100, "recorder-stalled" },
};

static void
limit_locked_memory (gpointer unused)
{
  setrlimit (RLIMIT_MEMLOCK, &(struct rlimit){ 8 << 20, 8 << 20 });
}

static Recording *
record (const StkRunOptions *options, const char *name)
{
  Recording *self = g_new0 (Recording, 1);

  self->path = stk_test_scratch ("limits.stoker");
  self->is_lossy = g_str_equal (name, "stop-recorder");
  self->run = stk_test_start (options, STK_ARGV ("stoker", "record", "--heap-interval=exact", "-o",
                                                 self->path, "--",
                                                 get_program (name[0] == '/' ? name + 1 : "scenes"),
                                                 name, get_program ("libbare.so")));
  recording_finish (self, 0);
  return self;
}

static void
test_case (gconstpointer data)
{
  static const char *const kinds[] = { "sandboxed-program", "little-memory", "recorder-stalled" };
  const Case *self = data;

  if (g_str_equal (self->name, "no-clock") && prctl (PR_GET_TSC, &(int){ 0 }) != 0)
    {
      g_test_skip ("This kernel can't forbid reading the clock");
      return;
    }

  for (int denies_perf = 0; denies_perf < 2; denies_perf++)
    {
      const StkRunOptions options = { .unprivileged = TRUE,
                                      .deny_perf = denies_perf,
                                      .child_setup = limit_locked_memory };
      g_autoptr (Recording) recording = record (&options, self->name);

      for (gsize i = 0; i < G_N_ELEMENTS (kinds); i++)
        if (g_strcmp0 (kinds[i], self->notice) != 0)
          g_assert_cmpstr (recording_find_notice (recording, kinds[i]), ==, NULL);
      if (self->notice != NULL && (denies_perf || !self->is_notice_about_samples))
        g_assert_nonnull (recording_find_notice (recording, self->notice));
      if (self->function != NULL)
        {
          assert_metric (recording, "alloc-count", self->function, self->n_blocks);
          assert_metric (recording, "leaked-count", self->function, 0);
        }
    }
}

/* The program would die of a recording that went by a wrong memory of its search. */
static void
test_remembered_search (void)
{
  g_autofree char *before = g_strdup (g_getenv ("XDG_CACHE_HOME"));
  const char *file = stk_test_scratch ("cache/stoker/searched-code");

  g_setenv ("XDG_CACHE_HOME", stk_test_scratch ("cache"), TRUE);
  for (int round = 0; round < 3; round++)
    {
      g_autoptr (Recording) self = record (NULL, "/bare-large");
      struct stat status;

      g_assert_nonnull (recording_find_notice (self, "sandboxed-program"));
      g_assert_no_errno (stat (file, &status));
      g_assert_cmpint (status.st_size, >, 100);
      if (round == 1)
        g_assert_no_errno (truncate (file, 100));
    }
  if (before != NULL)
    g_setenv ("XDG_CACHE_HOME", before, TRUE);
}

static void
forbid_timers (gpointer unused)
{
  deadly_steps[1].k = deadly_steps[3].k = deadly_steps[5].k = SYS_timer_create;
  g_assert_no_errno (prctl (PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
  g_assert_no_errno (prctl (PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &deadly_filter));
}

static void
test_inherited_filter (void)
{
  g_autoptr (Recording) self =
      record (&(StkRunOptions){ .deny_perf = TRUE, .child_setup = forbid_timers }, "some-threads");

  g_assert_nonnull (recording_find_notice (self, "sandboxed-program"));
}

void
add_limit_tests (void)
{
  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autofree char *path = g_build_path ("/", "/limits", cases[i].name, NULL);

      g_test_add_data_func (path, &cases[i], test_case);
    }
  g_test_add_func ("/limits/inherited-filter", test_inherited_filter);
  g_test_add_func ("/limits/remembered-search", test_remembered_search);
}
