/* Writes a generated profile to standard output, in any format that Stoker reads.
 *
 * Usage: make-profile FORMAT SCALE
 * Scale 1 is 10 million samples over a million stacks, 20,000 functions and 1,000 threads, with a
 * million blocks, and 100,000 each of lock waits and marks. Standard error gets their numbers.
 */
#include <stdio.h>

#include "foreign-writers.h"
#include "formats/export.h"

#define TYPICAL_DEPTH 24
#define INTERVAL_NS 1000000
#define BLOCK_SIZE 64

typedef struct
{
  StkBuilder *builder;
  GRand *random;
  gint32 n_stacks;
  gint32 n_functions;
  gint32 n_threads; /* and as many locks */
} Generator;

static void
add_stacks (const Generator *self)
{
  g_autofree StkFrameId *frames = g_new (StkFrameId, self->n_functions);
  StkStackId path[2 * TYPICAL_DEPTH + 1] = { 0 };
  gint32 depth = 0;

  for (gint32 i = 0; i < self->n_functions; i++)
    {
      g_autofree char *name = g_strdup_printf ("function_%d", i);
      StkStringId text = stk_builder_intern (self->builder, name);
      StkLocation location = { stk_builder_intern_function (self->builder, text, 0, 0),
                               stk_builder_intern (self->builder, "generated.c"), i + 1 };

      frames[i] = stk_builder_intern_location_frame (
          self->builder, stk_builder_intern_location (self->builder, &location));
    }

  /* As a program does, it mostly returns a little way and calls something else. */
  while (path[depth] < (StkStackId) self->n_stacks)
    {
      gint32 target = g_rand_int_range (self->random, TYPICAL_DEPTH / 2, 2 * TYPICAL_DEPTH);

      while (depth > 1 && (depth >= target || g_rand_int_range (self->random, 0, 4) != 0))
        depth--;
      for (; depth < target; depth++)
        {
          double skew = g_rand_double (self->random);

          path[depth + 1] = stk_builder_intern_stack (
              self->builder, path[depth], frames[(guint) (skew * skew * skew * self->n_functions)]);
        }
    }
}

static void
add_threads (const Generator *self)
{
  StkProcessId process = stk_builder_add_process (self->builder, 1, "generated", 0);

  for (gint32 i = 1; i <= self->n_threads; i++)
    {
      stk_builder_add_thread (self->builder, process, i, "worker", 0);
      stk_builder_add_lock (self->builder, &(StkLock){ (guint64) i * 64, .process = process });
    }
}

static StkThreadId
choose_thread (const Generator *self)
{
  return 1 + g_rand_int_range (self->random, 0, self->n_threads);
}

static void
add_block (const Generator *self, const StkSample *at)
{
  StkAllocationId block = stk_builder_add_allocation (
      self->builder,
      &(StkAllocation){ at->time_ns, BLOCK_SIZE, BLOCK_SIZE, 1, at->stack, at->thread });
  StkThreadId thread = block % 8 == 1 ? choose_thread (self) : at->thread;

  if (block % 8 != 0)
    stk_builder_add_free (self->builder, &(StkFree){ at->time_ns + INTERVAL_NS, block, 0, thread });
}

static void
add_wait_and_mark (const Generator *self, const StkSample *at)
{
  const gint64 span_ns = INTERVAL_NS / 10;
  StkThreadId holder = choose_thread (self);
  StkLockId lock = choose_thread (self);

  stk_builder_add_wait (self->builder, &(StkWait){ at->time_ns, span_ns, span_ns, span_ns, 1, lock,
                                                   at->stack, at->thread, holder });
  stk_builder_add_blame (self->builder,
                         &(StkBlame){ at->time_ns, span_ns, span_ns, lock, at->stack, holder });
  stk_builder_add_mark (self->builder, &(StkMark){ at->time_ns, span_ns, at->thread, 0,
                                                   stk_builder_intern (self->builder, "step") });
}

static StkProfile *
generate (double scale)
{
  g_autoptr (StkBuilder) builder = stk_builder_new ();
  g_autoptr (GRand) random = g_rand_new_with_seed (1);
  Generator self = { builder, random, (gint32) MAX (1e6 * scale, 100),
                     (gint32) MAX (2e4 * scale, 10), (gint32) MAX (1e3 * scale, 1) };

  stk_builder_get_info (builder)->data = STK_DATA_TIMES | STK_DATA_SAMPLES | STK_DATA_CPU
                                         | STK_DATA_OFF_CPU | STK_DATA_WALL | STK_DATA_HEAP
                                         | STK_DATA_HEAP_THREADS | STK_DATA_LOCKS | STK_DATA_BLAME;
  add_threads (&self);
  add_stacks (&self);

  for (gint64 i = 0; i < (gint64) self.n_stacks * 10; i++)
    {
      StkSample sample = { .time_ns = i / self.n_threads * INTERVAL_NS,
                           .span_ns = INTERVAL_NS,
                           .weight_ns = INTERVAL_NS,
                           .stack = g_rand_int_range (random, 1, self.n_stacks),
                           .thread = 1 + i % self.n_threads,
                           .count = 1 };

      stk_builder_add_sample (builder, &sample);
      if (i % 10 == 0)
        add_block (&self, &sample);
      if (i % 100 == 0)
        add_wait_and_mark (&self, &sample);
    }
  return stk_builder_snapshot (builder);
}

static gboolean
export_profile (const StkProfile *profile, const char *name, GError **error)
{
  g_autoptr (StkSelection) selection = stk_selection_new ("samples");
  const StkFormat *format = stk_format_find_writer (name, error);

  return format != NULL
         && stk_export_to_path (format, &(StkExport){ profile, selection }, "-", NULL, error);
}

int
main (int argc, char **argv)
{
  g_autoptr (StkProfile) profile = NULL;
  g_autoptr (GError) error = NULL;

  if (argc != 3)
    {
      g_printerr ("Usage: make-profile FORMAT SCALE\n");
      return 2;
    }

  profile = generate (g_ascii_strtod (argv[2], NULL));
  if (!print_foreign_format (profile, argv[1]) && !export_profile (profile, argv[1], &error))
    {
      g_printerr ("%s\n", error->message);
      return 1;
    }
  g_printerr ("samples=%u stacks=%u blocks=%u\n", profile->n_samples, profile->n_stacks,
              profile->n_allocations);
  return fflush (stdout) != 0;
}
