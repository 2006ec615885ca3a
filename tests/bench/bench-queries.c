/* Times each query on a capture from make-profile, and checks the totals of the flame graphs.
 *
 * Usage: bench-queries FILE
 * Prints a line for each query: NAME CPU_SECONDS WALL_SECONDS PEAK_KIB
 */
#include <stdio.h>
#include <time.h>

#include "analysis/findings/findings.h"
#include "analysis/heap/cross-thread.h"
#include "analysis/heap/heap.h"
#include "analysis/locks/locks.h"
#include "analysis/timeline/marks.h"
#include "analysis/timeline/threads.h"
#include "analysis/timeline/timeline.h"
#include "analysis/trees/diff.h"
#include "analysis/trees/flame.h"
#include "analysis/trees/functions.h"
#include "formats/load.h"

#define N_PIXELS 1500
#define N_VISIBLE_THREADS 30

static double
read_seconds (clockid_t clock)
{
  struct timespec now;

  clock_gettime (clock, &now);
  return (double) now.tv_sec + (double) now.tv_nsec / 1e9;
}

/* The most that was resident since the last call. */
static guint64
take_peak_kib (void)
{
  g_autofree char *status = NULL;
  FILE *reset;

  g_assert_true (g_file_get_contents ("/proc/self/status", &status, NULL, NULL));
  reset = fopen ("/proc/self/clear_refs", "we");
  if (reset != NULL)
    {
      fputs ("5", reset);
      fclose (reset);
    }
  return g_ascii_strtoull (strstr (status, "VmHWM:") + strlen ("VmHWM:"), NULL, 10);
}

/* Prints the cost since the last call. */
static void
lap (const char *name)
{
  static double wall_start, cpu_start;
  double wall = read_seconds (CLOCK_MONOTONIC) - wall_start;
  double cpu = read_seconds (CLOCK_PROCESS_CPUTIME_ID) - cpu_start;
  guint64 peak_kib = take_peak_kib ();

  if (name != NULL)
    printf ("%-16s %.6f %.6f %" G_GUINT64_FORMAT "\n", name, cpu, wall, peak_kib);
  wall_start = read_seconds (CLOCK_MONOTONIC);
  cpu_start = read_seconds (CLOCK_PROCESS_CPUTIME_ID);
}

/* Returns the total. */
static gint64
draw_flame_graph (const char *name, const StkProfile *profile, const StkSelection *selection)
{
  g_autoptr (StkCallTree) tree = stk_call_tree_new (profile, selection, NULL, NULL);

  g_array_unref (stk_flame_layout (tree, &(StkFlameView){ 0, 1, N_PIXELS, 0.5 }));
  lap (name);
  return tree->nodes[STK_NODE_ROOT].total;
}

static gint64
draw_transformed (const char *name,
                  const StkProfile *profile,
                  StkTransformKind kind,
                  const char *pattern)
{
  g_autoptr (StkSelection) selection = stk_selection_new (NULL);

  stk_selection_add_pattern (selection, kind, pattern, NULL);
  return draw_flame_graph (name, profile, selection);
}

static void
draw_range (const char *name, const StkProfile *profile, int from_percent, int to_percent)
{
  g_autoptr (StkSelection) selection = stk_selection_new (NULL);

  selection->from_ns = profile->info.duration_ns / 100 * from_percent;
  selection->to_ns = profile->info.duration_ns / 100 * to_percent;
  /* Every thread runs all the time. */
  g_assert_cmpint (draw_flame_graph (name, profile, selection), ==,
                   (selection->to_ns - selection->from_ns) * (profile->n_threads - 1));
}

static void
time_flame_graphs (const StkProfile *profile)
{
  g_autoptr (StkSelection) selection = stk_selection_new (NULL);
  gint64 all = draw_flame_graph ("flame-graph", profile, selection);
  gint64 focused = draw_transformed ("focus", profile, STK_TRANSFORM_FOCUS, "^function_0$");
  gint64 left = draw_transformed ("drop", profile, STK_TRANSFORM_DROP, "^function_0$");

  g_assert_cmpint (all, ==, profile->n_samples * profile->samples[0].weight_ns);
  g_assert_cmpint (focused + left, ==, all);
  g_assert_cmpint (draw_transformed ("hide", profile, STK_TRANSFORM_HIDE, "^function_[0-9]$"), ==,
                   all);
  g_assert_cmpint (draw_transformed ("fold-recursion", profile, STK_TRANSFORM_FOLD_RECURSION, NULL),
                   ==, all);
  selection->invert = TRUE;
  g_assert_cmpint (draw_flame_graph ("invert", profile, selection), ==, all);

  /* Half of the samples is the most that a range has to read, once the whole is known. */
  draw_range ("first-range", profile, 0, 50);
  draw_range ("next-range", profile, 40, 90);
}

static void
time_timeline (const StkProfile *profile)
{
  g_autofree StkStateBin *states = g_new (StkStateBin, N_PIXELS);
  StkBins bins = { 0, profile->info.duration_ns, N_PIXELS };

  stk_timeline_prepare (profile);
  for (StkThreadId thread = 1; thread <= N_VISIBLE_THREADS; thread++)
    stk_timeline_bin_states (profile, thread, &bins, states);
  lap ("timeline");
  g_array_unref (stk_chart_layout (profile, NULL, 1, &bins, 64));
  lap ("chart");
}

static void
time_tables (const StkProfile *profile)
{
  g_autoptr (StkSelection) all = stk_selection_new (NULL);
  g_autoptr (GArray) marks = NULL;

  stk_function_list_free (stk_function_list_new (profile, all, NULL, NULL));
  lap ("functions");
  stk_function_details_free (stk_function_details_new (profile, all, 1, NULL, NULL));
  lap ("callers");
  g_array_unref (stk_thread_times_new (profile, all, NULL, NULL));
  lap ("threads");
  stk_heap_report_free (stk_heap_report_new (profile, all, NULL, NULL, NULL));
  lap ("heap");
  stk_cross_thread_report_free (stk_cross_thread_report_new (profile, all, NULL, NULL));
  lap ("cross-thread");
  stk_lock_report_free (stk_lock_report_new (profile, all, NULL, NULL));
  lap ("locks");
  marks = stk_marks_list (profile, all);
  g_array_unref (stk_marks_group (profile, marks));
  lap ("marks");
  g_ptr_array_unref (stk_findings_new (profile, all, NULL, NULL));
  lap ("findings");
  stk_diff_free (stk_diff_new (profile, all, profile, all, NULL, NULL));
  lap ("diff");
}

int
main (int argc, char **argv)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (StkProfile) profile = NULL;

  if (argc != 2)
    {
      g_printerr ("Usage: bench-queries FILE\n");
      return 2;
    }

  lap (NULL);
  profile = stk_load_path (argv[1], NULL, NULL, &error);
  g_assert_no_error (error);
  lap ("load");
  time_flame_graphs (profile);
  time_timeline (profile);
  time_tables (profile);
  return 0;
}
