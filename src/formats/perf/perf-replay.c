/* Puts the records of perf.data in order, unpacking them on the way.
 *
 * perf empties each CPU's buffer in turn and then marks the end of the round. So once a round has
 * ended, no record can come that is older than the newest of the round before. Only two rounds are
 * ever held, however large the file.
 */
#include <zstd.h>

#include "formats/io/import.h"
#include "formats/perf/fields.h"
#include "formats/perf/perf-file.h"

#define BLOCK_SIZE (1 << 20)
#define MAX_RECORD_SIZE (1 << 16)
/* `perf record --off-cpu` stamps its totals with the end of time. */
#define LATEST_REAL_TIME (G_GUINT64_CONSTANT (1) << 62)

typedef struct
{
  guint64 time_ns;
  const guint8 *record;
} Queued;

typedef struct
{
  StkPerfFile *file;
  StkImport *import;
  StkPerfRecordFunc func;
  gpointer data;
  gboolean has_stopped;

  GArray *queue;
  guint64 last_ns;
  guint64 newest_ns;
  guint64 newest_of_last_round_ns;

  ZSTD_DStream *zstd;
  ZSTD_outBuffer block;
  gsize n_parsed; /* of the block */
  GPtrArray *full_blocks;
  guint n_blocks_of_last_round;
} Replay;

static guint64
get_time (Replay *self, const StkPerfRecord *record)
{
  int index = stk_perf_file_identify (self->file, record);
  const StkPerfLayout *layout = &stk_perf_file_get_event (self->file, MAX (index, 0))->layout;
  guint64 time_ns = stk_perf_record_get_origin (record, layout).time_ns;

  if (!(layout->sample_type & PERF_SAMPLE_TIME)
      || !(record->type == PERF_RECORD_SAMPLE || layout->has_trailers))
    return self->last_ns;
  return time_ns < LATEST_REAL_TIME ? time_ns : self->newest_ns;
}

static int
compare_times (gconstpointer a, gconstpointer b)
{
  guint64 first = ((const Queued *) a)->time_ns, second = ((const Queued *) b)->time_ns;

  return (first > second) - (first < second);
}

static gboolean
may_continue (Replay *self, gsize n_made)
{
  self->has_stopped |= !stk_import_may_continue (self->import, n_made);
  return !self->has_stopped;
}

static void
deliver_until (Replay *self, guint64 time_ns)
{
  guint count = 0;

  if (self->has_stopped)
    return;
  g_array_sort (self->queue, compare_times); /* stable */
  for (; count < self->queue->len; count++)
    {
      const Queued *queued = &g_array_index (self->queue, Queued, count);
      StkCursor bytes = stk_cursor_make (queued->record, sizeof (struct perf_event_header), 0);
      StkPerfRecord record;

      if (queued->time_ns > time_ns)
        break;

      bytes.swapped = self->file->swapped;
      bytes.end = bytes.at + stk_field_u16 (bytes, offsetof (struct perf_event_header, size));
      if (!may_continue (self, stk_cursor_get_remaining (&bytes)))
        return;
      if (stk_perf_file_take_record (&bytes, &record))
        self->func (&record, queued->time_ns, self->data);
    }
  g_array_remove_range (self->queue, 0, count);
}

static void
end_round (Replay *self)
{
  deliver_until (self, self->newest_of_last_round_ns);
  self->newest_of_last_round_ns = self->newest_ns;

  if (!self->has_stopped)
    g_ptr_array_remove_range (self->full_blocks, 0, self->n_blocks_of_last_round);
  self->n_blocks_of_last_round = self->full_blocks->len;
}

static void
enqueue (Replay *self, const StkPerfRecord *record)
{
  Queued queued = { .record = record->body.at - sizeof (struct perf_event_header) };

  if (record->type == STK_PERF_RECORD_END_OF_ROUND)
    end_round (self);
  if (record->type >= STK_PERF_RECORD_ATTRIBUTE)
    return;

  self->last_ns = queued.time_ns = get_time (self, record);
  self->newest_ns = MAX (self->newest_ns, queued.time_ns);
  g_array_append_val (self->queue, queued);
}

/* Queued records point into the old block. The start of an unfinished one moves to the new. */
static gboolean
start_block (Replay *self)
{
  gsize n_left = self->block.pos - self->n_parsed;
  guint8 *block = n_left < MAX_RECORD_SIZE ? g_try_malloc (BLOCK_SIZE) : NULL;

  if (block == NULL)
    return FALSE;
  if (self->block.dst != NULL)
    {
      memcpy (block, (guint8 *) self->block.dst + self->n_parsed, n_left);
      g_ptr_array_add (self->full_blocks, self->block.dst);
    }
  self->block = (ZSTD_outBuffer){ block, BLOCK_SIZE, n_left };
  self->n_parsed = 0;
  return TRUE;
}

static gboolean
unpack (Replay *self, const StkPerfRecord *wrapper)
{
  StkCursor packed = wrapper->body;
  ZSTD_inBuffer input;

  if (wrapper->type == STK_PERF_RECORD_COMPRESSED_ALIGNED)
    packed = stk_cursor_split (&packed, stk_cursor_read_u64 (&packed));
  input = (ZSTD_inBuffer){ packed.at, stk_cursor_get_remaining (&packed) };
  if (self->zstd == NULL)
    self->zstd = ZSTD_createDStream ();

  while (input.pos < input.size || self->block.pos == self->block.size)
    {
      StkPerfRecord record;
      StkCursor records;
      gsize n_before;

      if (self->block.pos == self->block.size && !start_block (self))
        return FALSE;
      n_before = self->block.pos;
      if (ZSTD_isError (ZSTD_decompressStream (self->zstd, &self->block, &input)))
        return FALSE;
      if (!may_continue (self, self->block.pos - n_before))
        return FALSE;

      records = stk_cursor_make ((guint8 *) self->block.dst + self->n_parsed,
                                 self->block.pos - self->n_parsed, 0);
      records.swapped = self->file->swapped;
      while (stk_perf_file_take_record (&records, &record))
        enqueue (self, &record);
      self->n_parsed = self->block.pos - stk_cursor_get_remaining (&records);
    }
  return !packed.overrun;
}

static void
replay (Replay *self)
{
  StkCursor records = self->file->records;
  StkPerfRecord record;
  gboolean is_intact = TRUE;

  while (is_intact && may_continue (self, 0) && stk_perf_file_take_record (&records, &record))
    {
      if (record.type == STK_PERF_RECORD_COMPRESSED
          || record.type == STK_PERF_RECORD_COMPRESSED_ALIGNED)
        is_intact = unpack (self, &record);
      else
        enqueue (self, &record);
    }

  deliver_until (self, G_MAXUINT64);
  if (!is_intact || stk_cursor_get_remaining (&records) > 0 || self->n_parsed < self->block.pos)
    stk_import_mark_truncated (self->import, stk_cursor_get_offset (&records));
}

void
stk_perf_file_replay (StkPerfFile *self, StkImport *import, StkPerfRecordFunc func, gpointer data)
{
  g_autoptr (GArray) queue = g_array_new (FALSE, FALSE, sizeof (Queued));
  g_autoptr (GPtrArray) full_blocks = g_ptr_array_new_with_free_func (g_free);
  Replay state = { self, import, func, data, .queue = queue, .full_blocks = full_blocks };

  replay (&state);
  ZSTD_freeDStream (state.zstd);
  g_free (state.block.dst);
}
