/* Programs that fail if the agent breaks what they rely on. Each runs plainly, and then with every
 * block recorded and without perf, where the agent does the most.
 */
#include "recording.h"

#include <glib/gstdio.h>

typedef struct
{
  const char *scene;
  const char *function; /* that allocates, or NULL */
  int n_blocks;
  const char *notice;  /* about what is not recorded, or NULL */
  const char *limit;   /* for ulimit */
  gboolean keeps_perf; /* which sees a child at once, and needs no filter to deny it */
} Case;

static const Case cases[] = {
  { "first-moments" },
#ifdef __x86_64__
  { "misaligned-stack" },
#endif
  { "exec-on-tiny-stack", "allocate_in_worker", 31 },
  { "exec-edges", "allocate_in_worker", 2 },
  { "raw-exec", .notice = "raw-exec", .keeps_perf = TRUE },
  { "odd-places", "allocate_in_odd_place", 12 },
  { "descriptors", "allocate_in_odd_place", 1 },
  { "large-block", "play_large_block", 1, .limit = "-v 140000" },
  { "allow-little", "allocate_in_sandbox", 0, "sandboxed-program" },
  { "strict", "allocate_in_sandbox", 0, "sandboxed-program", .keeps_perf = TRUE },
  { "forbid-some", "allocate_in_sandbox", 3 },
  { "forbid-signals", "allocate_in_sandbox", 1, "sampler-sandboxed" },
  { "forbid-and-exec", .notice = "sandboxed-program" },
};

static void
assert_notices (const Recording *self, const char *expected)
{
  static const char *const kinds[] = { "raw-exec",          "little-memory", "sandboxed-program",
                                       "sampler-sandboxed", "agent-losses",  "agent-unreachable" };

  for (gsize i = 0; i < G_N_ELEMENTS (kinds); i++)
    g_assert_cmpstr (recording_find_notice (self, kinds[i]) != NULL ? kinds[i] : NULL, ==,
                     g_strcmp0 (kinds[i], expected) == 0 ? expected : NULL);
}

static int
count_blocks (const Recording *self, const char *function)
{
  const StkProfile *profile = self->profile;
  int count = 0;

  for (guint32 i = 0; i < profile->n_allocations; i++)
    count += recording_stack_ends_in (self, profile->allocations[i].stack, function);
  return count;
}

static void
test_scene (gconstpointer data)
{
  const Case *self = data;
  const char *path = stk_test_scratch (self->scene);
  const char *script = stk_test_write ("without-interpreter", "exit 5\n", -1);
  g_autofree char *start =
      g_strdup_printf ("ulimit %s; exec \"$@\"", self->limit != NULL ? self->limit : "-c 0");
  const char *const *command =
      STK_ARGV ("stoker", "record", "--heap-interval=exact", "-o", path, "--", "sh", "-c", start,
                "sh", get_program ("scenes"), self->scene, script, path);
  g_autoptr (Recording) recording = NULL;
  g_autoptr (StkRun) plain = NULL;

#ifndef HAS_UNALIGNED_MOVES
  if (g_str_equal (self->scene, "misaligned-stack"))
    {
      g_test_skip ("this assembler can't make the agent bear a misaligned stack");
      return;
    }
#endif

  g_assert_no_errno (g_chmod (script, 0755));
  plain = stk_test_run (NULL, command + 6);
  stk_run_assert_status (plain, 0);

  recording = g_new0 (Recording, 1);
  recording->path = path;
  recording->run = stk_test_start (&(StkRunOptions){ .deny_perf = !self->keeps_perf }, command);
  recording_finish (recording, 0);
  assert_notices (recording, self->notice);
  if (self->function != NULL)
    g_assert_cmpint (count_blocks (recording, self->function), ==, self->n_blocks);
}

void
add_fragile_tests (void)
{
  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autofree char *path = g_strconcat ("/fragile/", cases[i].scene, NULL);

      g_test_add_data_func (path, &cases[i], test_scene);
    }
}
