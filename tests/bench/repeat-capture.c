/* Writes a capture to standard output as if its recording had gone on, by repeating its events. The
 * chunks are those that a recorder writes. Blocks that one round leaves are freed at its end.
 *
 * Usage: repeat-capture CAPTURE SECONDS
 * Standard error gets the number of events, and their size in memory.
 */
#include <gio/gunixoutputstream.h>
#include <stdio.h>
#include <unistd.h>

#include "analysis/edit/copier.h"
#include "analysis/metrics/heap-index.h"
#include "capture/writer.h"
#include "formats/load.h"

#define CHUNK_NS 200000000

typedef struct
{
  const StkProfile *profile;
  StkBuilder *builder;
  StkCaptureWriter *writer;
  StkAllocationId *blocks; /* in this round */
  guint64 n_bytes;
  guint64 n_events;
} Repeater;

static void
add_row (Repeater *self, StkTableId table, guint32 index, gint64 offset_ns)
{
  StkAnyRow row;

  stk_any_row_load (&row, self->profile, table, index);
  row.time_ns += offset_ns;
  if (table == STK_TABLE_ALLOCATIONS)
    self->blocks[index] = stk_builder_count_added_rows (self->builder, table);
  if (table == STK_TABLE_FREES)
    row.frees.allocation = self->blocks[row.frees.allocation];
  stk_builder_append_rows (self->builder, table, &row, 1);
  self->n_bytes += stk_table_schemas[table].row_size;
  self->n_events++;
}

static void
add_round (Repeater *self, gint64 offset_ns, gboolean is_last)
{
  const gint64 length_ns = self->profile->info.duration_ns;
  guint32 next[STK_N_TABLES] = { 0 };

  for (gint64 end_ns = CHUNK_NS; end_ns <= length_ns + CHUNK_NS; end_ns += CHUNK_NS)
    {
      for (StkTableId table = STK_TABLE_FIRST_EVENT; table < STK_N_TABLES; table++)
        {
          guint32 n_rows;
          const guint8 *rows = stk_profile_get_rows (self->profile, table, &n_rows);

          /* These tell how a process ended. */
          if (!is_last && (table == STK_TABLE_LOSSES || table == STK_TABLE_TOUCHES))
            continue;
          while (next[table] < n_rows
                 && *(const gint64 *) (rows + next[table] * stk_table_schemas[table].row_size)
                        < end_ns
                 && (table != STK_TABLE_FREES
                     || self->profile->frees[next[table]].allocation < next[STK_TABLE_ALLOCATIONS]))
            add_row (self, table, next[table]++, offset_ns);
        }
      stk_builder_get_info (self->builder)->duration_ns = offset_ns + MIN (end_ns, length_ns);
      if (!stk_capture_writer_drain (self->writer, self->builder, NULL))
        exit (EXIT_FAILURE);
    }
}

static void
free_the_rest (Repeater *self, gint64 time_ns)
{
  const StkHeapIndex *index = stk_heap_index_get (self->profile);

  for (StkAllocationId id = 0; id < self->profile->n_allocations; id++)
    if (index->free_of[id] == STK_NEVER_FREED)
      stk_builder_add_free (self->builder, &(StkFree){ time_ns, self->blocks[id], 0,
                                                       self->profile->allocations[id].thread });
}

int
main (int argc, char **argv)
{
  g_autoptr (GOutputStream) stream = g_unix_output_stream_new (STDOUT_FILENO, FALSE);
  g_autoptr (StkProfile) profile = argc == 3 ? stk_load_path (argv[1], NULL, NULL, NULL) : NULL;
  StkProfile definitions;
  gint64 length_ns, n_rounds;
  Repeater self;

  if (profile == NULL || (length_ns = profile->info.duration_ns) <= 0)
    return 2;

  definitions = *profile;
  for (StkTableId table = STK_TABLE_FIRST_EVENT; table < STK_N_TABLES; table++)
    G_STRUCT_MEMBER (guint32, &definitions, stk_table_schemas[table].count_offset) = 0;
  self = (Repeater){ profile, stk_builder_new_from_profile (&definitions),
                     stk_capture_writer_new (stream),
                     g_new (StkAllocationId, profile->n_allocations) };
  for (StkProcessId id = 1; id < profile->n_processes; id++)
    stk_builder_edit_process (self.builder, id)->end_ns = STK_TIME_OPEN;
  for (StkThreadId id = 1; id < profile->n_threads; id++)
    stk_builder_edit_thread (self.builder, id)->end_ns = STK_TIME_OPEN;

  n_rounds = 1 + (gint64) (g_ascii_strtod (argv[2], NULL) * 1e9) / length_ns;
  for (gint64 round = 0; round < n_rounds; round++)
    {
      if (round > 0)
        free_the_rest (&self, round * length_ns);
      add_round (&self, round * length_ns, round == n_rounds - 1);
    }
  fprintf (stderr, "events=%" G_GUINT64_FORMAT " bytes=%" G_GUINT64_FORMAT "\n", self.n_events,
           self.n_bytes);
  g_free (self.blocks);
  return !stk_capture_writer_finish (self.writer, self.builder, NULL);
}
