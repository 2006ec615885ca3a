/* Times each query on a generated profile.
 *
 * Usage: bench-queries [SCALE]
 * Scale 1 is 10 million samples over a million stacks and 1,000 threads, and a million blocks.
 */
#include <stdio.h>
#include <sys/resource.h>
#include <time.h>

#include "analysis/findings.h"
#include "analysis/flame.h"
#include "analysis/functions.h"
#include "analysis/heap.h"
#include "analysis/threads.h"
#include "analysis/timeline.h"
#include "profile/builder.h"

#define N_THREADS 1000
#define N_FUNCTIONS 20000
#define N_PIXELS 1500
#define N_VISIBLE_THREADS 30
#define TYPICAL_DEPTH 24
#define INTERVAL_NS 1000000

static void
add_stacks (StkBuilder *builder, GRand *random, guint32 n_stacks)
{
  StkFrameId *frames = g_new (StkFrameId, N_FUNCTIONS);
  StkStackId path[2 * TYPICAL_DEPTH + 1] = { 0 };
  gint32 depth = 0;

  for (guint i = 0; i < N_FUNCTIONS; i++)
    {
      g_autofree char *name = g_strdup_printf ("function_%u", i);

      frames[i] = stk_builder_intern_function_frame (
          builder, stk_builder_intern_function (builder, stk_builder_intern (builder, name), 0, 0));
    }

  /* As a program does, it mostly returns a little way and calls something else. */
  while (path[depth] < n_stacks)
    {
      gint32 target = g_rand_int_range (random, TYPICAL_DEPTH / 2, 2 * TYPICAL_DEPTH);

      while (depth > 1 && (depth >= target || g_rand_int_range (random, 0, 4) != 0))
        depth--;
      for (; depth < target; depth++)
        {
          double skew = g_rand_double (random);

          path[depth + 1] = stk_builder_intern_stack (
              builder, path[depth], frames[(guint) (skew * skew * skew * N_FUNCTIONS)]);
        }
    }
  g_free (frames);
}

static StkProfile *
generate (double scale)
{
  g_autoptr (StkBuilder) builder = stk_builder_new ();
  g_autoptr (GRand) random = g_rand_new_with_seed (1);
  StkProcessId process = stk_builder_add_process (builder, 1, "generated", 0);
  gint32 n_stacks = (gint32) MAX (1e6 * scale, 100);

  stk_builder_get_info (builder)->data = STK_DATA_TIMES | STK_DATA_SAMPLES | STK_DATA_CPU
                                         | STK_DATA_OFF_CPU | STK_DATA_WALL | STK_DATA_HEAP;
  for (int tid = 1; tid <= N_THREADS; tid++)
    stk_builder_add_thread (builder, process, tid, "worker", 0);
  add_stacks (builder, random, n_stacks);

  for (gint64 i = 0; i < (gint64) n_stacks * 10; i++)
    {
      StkSample sample = { i / N_THREADS * INTERVAL_NS,
                           INTERVAL_NS,
                           INTERVAL_NS,
                           g_rand_int_range (random, 1, n_stacks),
                           1 + i % N_THREADS,
                           1 };
      StkAllocationId block;

      stk_builder_add_sample (builder, &sample);
      if (i % 10 != 0)
        continue;
      block = stk_builder_add_allocation (
          builder, &(StkAllocation){ sample.time_ns, 64, 64, 1, sample.stack, sample.thread });
      if (block % 8 != 0)
        stk_builder_add_free (builder,
                              &(StkFree){ sample.time_ns + INTERVAL_NS, block, 0, sample.thread });
    }
  return stk_builder_snapshot (builder);
}

static double
read_ms (clockid_t clock)
{
  struct timespec now;

  clock_gettime (clock, &now);
  return (double) now.tv_sec * 1e3 + (double) now.tv_nsec / 1e6;
}

/* Prints the time since the last call. */
static void
lap (const char *name)
{
  static double wall_ms;
  static double cpu_ms;

  if (name != NULL)
    printf ("%-32s %8.1f %8.1f\n", name, read_ms (CLOCK_MONOTONIC) - wall_ms,
            read_ms (CLOCK_PROCESS_CPUTIME_ID) - cpu_ms);
  wall_ms = read_ms (CLOCK_MONOTONIC);
  cpu_ms = read_ms (CLOCK_PROCESS_CPUTIME_ID);
}

static void
draw_flame_graph (const char *name, const StkProfile *profile, const StkSelection *selection)
{
  g_autoptr (StkCallTree) tree = stk_call_tree_new (profile, selection, NULL, NULL);

  g_array_unref (stk_flame_layout (tree, &(StkFlameView){ 0, 1, N_PIXELS, 0.5 }));
  lap (name);
}

static void
time_flame_graphs (const StkProfile *profile)
{
  static const struct
  {
    const char *name;
    StkTransformKind kind;
    const char *pattern;
  } transforms[] = {
    { "focus", STK_TRANSFORM_FOCUS, "^function_0$" },
    { "drop", STK_TRANSFORM_DROP, "^function_1$" },
    { "hide", STK_TRANSFORM_HIDE, "^function_[0-9]$" },
    { "fold recursion", STK_TRANSFORM_FOLD_RECURSION, NULL },
  };
  g_autoptr (StkSelection) selection = stk_selection_new (NULL);

  draw_flame_graph ("first flame graph", profile, selection);
  for (guint i = 0; i < G_N_ELEMENTS (transforms); i++)
    {
      stk_selection_add_pattern (selection, transforms[i].kind, transforms[i].pattern, NULL);
      draw_flame_graph (transforms[i].name, profile, selection);
      stk_selection_truncate_transforms (selection, 0);
    }
  selection->invert = TRUE;
  draw_flame_graph ("invert", profile, selection);
  selection->invert = FALSE;

  selection->from_ns = 0;
  selection->to_ns = profile->info.duration_ns / 2;
  draw_flame_graph ("first range, 50 %", profile, selection);
  selection->to_ns = profile->info.duration_ns / 10;
  draw_flame_graph ("new range, 10 %", profile, selection);
  selection->to_ns = profile->info.duration_ns / 10 * 9;
  draw_flame_graph ("new range, 90 %", profile, selection);
}

static void
time_other_queries (const StkProfile *profile)
{
  g_autoptr (StkSelection) all = stk_selection_new (NULL);
  g_autofree StkStateBin *states = g_new (StkStateBin, N_PIXELS);
  StkBins bins = { 0, profile->info.duration_ns, N_PIXELS };

  stk_function_list_free (stk_function_list_new (profile, all, NULL, NULL));
  lap ("functions");
  stk_function_details_free (stk_function_details_new (profile, all, 1, NULL, NULL));
  lap ("callers and callees");
  g_array_unref (stk_thread_times_new (profile, all, NULL, NULL));
  lap ("threads");
  stk_timeline_prepare (profile);
  lap ("timeline index");
  for (StkThreadId thread = 1; thread <= N_VISIBLE_THREADS; thread++)
    stk_timeline_bin_states (profile, thread, &bins, states);
  lap ("timeline, 30 threads");
  g_array_unref (stk_chart_layout (profile, NULL, 1, &bins, 64));
  lap ("chart");
  stk_heap_report_free (stk_heap_report_new (profile, all, NULL, NULL, NULL));
  lap ("heap sites");
  g_ptr_array_unref (stk_findings_new (profile, all, NULL, NULL));
  lap ("findings");
}

int
main (int argc, char **argv)
{
  g_autoptr (StkProfile) profile = generate (argc > 1 ? g_ascii_strtod (argv[1], NULL) : 1);
  struct rusage usage;

  printf ("%u samples, %u stacks, %u blocks\n%-32s %8s %8s\n", profile->n_samples,
          profile->n_stacks, profile->n_allocations, "", "wall ms", "CPU ms");
  lap (NULL);
  time_flame_graphs (profile);
  time_other_queries (profile);
  getrusage (RUSAGE_SELF, &usage);
  printf ("%-32s %8ld\n", "peak memory, MiB", usage.ru_maxrss / 1024);
  return 0;
}
