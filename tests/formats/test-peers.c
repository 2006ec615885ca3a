/* Other profilers' own tools as judges, where they are installed. */
#include "analysis/query/names.h"
#include "analysis/trees/functions.h"
#include "formats/profiles.h"

static char *
run (const char *const *argv)
{
  g_autoptr (StkRun) result = stk_test_run (NULL, argv);

  stk_run_assert_status (result, 0);
  return g_steal_pointer (&result->out);
}

/* Each line of "pprof -top" as "name self total". */
static char *
describe_top (const char *go, const char *path, const char *type, const char *option)
{
  g_autofree char *index = g_strconcat ("-sample_index=", type, NULL);
  g_autofree char *top =
      run (STK_ARGV (go, "tool", "pprof", "-top", "-symbolize=none", index, option, path));
  g_autoptr (GRegex) row = g_regex_new ("^ *(\\d+)\\w* +\\S+% +\\S+% +(\\d+)\\w* +\\S+% +(.*)$",
                                        G_REGEX_MULTILINE, 0, NULL);
  const char *heading = strstr (top, "cum%\n");

  g_assert_nonnull (heading);
  return g_regex_replace (row, heading + strlen ("cum%\n"), -1, 0, "\\3 \\1 \\2", 0, NULL);
}

static void
test_go_reads_pprof (void)
{
  const char *go = stk_test_require_program ("go");
  g_autoptr (StkProfile) profile = load_fixture ("v3.heaptrack");
  g_autoptr (GBytes) bytes = export_bytes (profile, "pprof", NULL, FALSE);
  const char *path = stk_test_write ("heap.pb.gz", g_bytes_get_data (bytes, NULL),
                                     (gssize) g_bytes_get_size (bytes));

  if (go == NULL)
    return;
  assert_text (describe_top (go, path, "alloc_space", "-unit=B"),
               "grow (inline) 200 200\nmain 64 264\nfill cart 0 200\n");
  assert_text (describe_top (go, path, "inuse_objects", "-tagfocus=process=shop"),
               "grow (inline) 1 1\nmain 1 2\nfill cart 0 1\n");
}

/* heaptrack_print's flame graphs are folded stacks, with "(file)" after names that have one. */
static void
check_heaptrack_metric (const char *print,
                        const char *path,
                        const StkProfile *profile,
                        const char *cost,
                        const char *metric)
{
  const char *folded = stk_test_scratch ("heaptrack.folded");
  g_autoptr (StkSelection) selection = stk_selection_new (metric);
  g_autoptr (StkFunctionList) ours = stk_function_list_new (profile, selection, NULL, NULL);
  g_autoptr (StkFunctionList) theirs = NULL;
  g_autoptr (StkProfile) printed = NULL;
  const StkFunctionCost *our, *their;

  g_free (run (STK_ARGV (print, "--disable-builtin-suppressions", "--flamegraph-cost-type", cost,
                         "-F", folded, path)));
  printed = load_path (folded);
  stk_selection_set_metric (selection, NULL);
  theirs = stk_function_list_new (printed, selection, NULL, NULL);
  g_assert_cmpint (ours->total, >, 0);
  g_assert_cmpint (ours->total, ==, theirs->total);
  our = &g_array_index (ours->rows, StkFunctionCost, 0);
  their = &g_array_index (theirs->rows, StkFunctionCost, 0);
  g_assert_cmpint (our->self, ==, their->self);
  stk_assert_contains (stk_function_get_name (printed, their->function),
                       stk_function_get_name (profile, our->function));
}

static void
test_heaptrack_agrees (void)
{
  const char *heaptrack = stk_test_require_program ("heaptrack");
  const char *print = heaptrack != NULL ? stk_test_require_program ("heaptrack_print") : NULL;
  const char *path = stk_test_scratch ("fresh.zst");
  g_autoptr (StkProfile) profile = NULL;

  if (print == NULL)
    return;
  /* Enough blocks for short-lived ones to be folded. */
  g_free (run (STK_ARGV (heaptrack, "-o", stk_test_scratch ("fresh"), "/bin/bash", "-c",
                         "for ((i = 0; i < 4000; i++)); do kept[i % 500]=x$i; done")));
  if (!g_file_test (path, G_FILE_TEST_EXISTS))
    path = stk_test_scratch ("fresh.gz");
  profile = load_path (path);
  g_assert_false (profile->info.truncated);
  g_assert_cmpuint (profile->n_churns, >, 0);
  check_heaptrack_metric (print, path, profile, "allocations", "alloc-count");
  check_heaptrack_metric (print, path, profile, "leaked", "leaked-bytes");
  check_heaptrack_metric (print, path, profile, "peak", "peak-bytes");
}

void
add_peer_tests (void)
{
  g_test_add_func ("/peers/go-reads-pprof", test_go_reads_pprof);
  g_test_add_func ("/peers/heaptrack-agrees", test_heaptrack_agrees);
}
