#include "capture/changes.h"

#include "base/cursor.h"

#define BATCH_SIZE (1U << 20)
/* Enough for the decoder to go on while the builder's events are condensed. */
#define N_BATCHES 24

struct _StkChangeQueue
{
  StkBuilder *builder;
  StkChunkFunc on_chunk;
  gpointer on_chunk_data;
  GByteArray *batch; /* each StkChange is followed by its contents */
  gsize n_committed; /* of its bytes */

  GThread *thread;
  GAsyncQueue *full; /* an empty batch ends the thread */
  GAsyncQueue *empty;
  GError *error; /* atomic */
};

StkChangeQueue *
stk_change_queue_new (StkBuilder *builder)
{
  StkChangeQueue *self = g_new0 (StkChangeQueue, 1);

  self->builder = builder;
  self->batch = g_byte_array_new ();
  self->full = g_async_queue_new ();
  self->empty = g_async_queue_new_full ((GDestroyNotify) g_byte_array_unref);
  return self;
}

void
stk_change_queue_free (StkChangeQueue *self)
{
  stk_change_queue_drain (self, NULL);
  g_clear_error (&self->error);
  g_async_queue_unref (self->empty);
  g_async_queue_unref (self->full);
  g_byte_array_unref (self->batch);
  g_free (self);
}

void
stk_change_queue_set_chunk_func (StkChangeQueue *self, StkChunkFunc func, gpointer data)
{
  g_return_if_fail (self->thread == NULL);

  self->on_chunk = func;
  self->on_chunk_data = data;
}

/* The builder may have given up events. Returns how many rows are left, whose referents it has. */
static guint
follow_events (StkBuilder *builder, StkTableId table, guint8 *rows, guint n_rows)
{
  const StkTableSchema *schema = &stk_table_schemas[table];

  for (const StkField *field = schema->fields; field < schema->fields + schema->n_fields; field++)
    if (field->kind == STK_FIELD_ID && field->target >= STK_TABLE_FIRST_EVENT)
      {
        guint n_kept = 0;

        for (guint i = 0; i < n_rows; i++)
          {
            guint8 *row = rows + i * schema->row_size;
            guint32 index =
                stk_builder_find_event (builder, field->target, stk_field_get (field, row));

            stk_field_set (field, row, index);
            if (n_kept < i)
              memcpy (rows + n_kept * schema->row_size, row, schema->row_size);
            n_kept += index != STK_NO_EVENT;
          }
        n_rows = n_kept;
      }
  return n_rows;
}

static void
add_strings (StkBuilder *builder, StkCursor spans)
{
  while (spans.at < spans.end)
    {
      StkCursor text = stk_cursor_read_sized (&spans);

      stk_builder_append_string (builder, (const char *) text.at, text.end - text.at);
    }
}

static void
edit_rows (StkBuilder *builder, const StkChange *change, const guint8 *rows)
{
  gsize row_size = stk_table_schemas[change->table].row_size;
  const guint8 *indices = rows + change->n_rows * row_size;

  for (guint i = 0; i < change->n_rows; i++)
    {
      guint64 index;

      memcpy (&index, indices + i * sizeof index, sizeof index);
      if (index != 0)
        memcpy (stk_builder_edit_row (builder, change->table, index), rows + i * row_size,
                row_size);
    }
}

static gboolean
make_change (StkChangeQueue *self, StkChange *change, GError **error)
{
  gpointer contents = change + 1;

  if (change->kind <= STK_CHANGE_ROWS
      && !stk_builder_reserve (self->builder, change->table, change->n_rows, error))
    return FALSE;

  if (change->kind == STK_CHANGE_STRINGS)
    add_strings (self->builder, stk_cursor_make (contents, change->size, 0));
  else if (change->kind == STK_CHANGE_ROWS)
    stk_builder_append_rows (
        self->builder, change->table, contents,
        follow_events (self->builder, change->table, contents, change->n_rows));
  else if (change->kind == STK_CHANGE_EDITS)
    edit_rows (self->builder, change, contents);
  else if (change->kind == STK_CHANGE_INFO)
    *stk_builder_get_info (self->builder) = *(const StkProfileInfo *) contents;
  else if (self->on_chunk != NULL)
    self->on_chunk (self->on_chunk_data, *(const guint64 *) contents);
  return TRUE;
}

static gsize
measure_change (const StkChange *change)
{
  return sizeof *change + ((gsize) change->size + 7) / 8 * 8;
}

static void
make_changes (StkChangeQueue *self, GByteArray *batch)
{
  GError *error = NULL;

  for (gsize at = 0; at < batch->len && self->error == NULL;)
    {
      StkChange *change = (StkChange *) (batch->data + at);

      if (!make_change (self, change, &error))
        g_atomic_pointer_set (&self->error, error);
      at += measure_change (change);
    }
  g_byte_array_set_size (batch, 0);
}

static gpointer
work (gpointer data)
{
  StkChangeQueue *self = data;

  for (gboolean is_over = FALSE; !is_over;)
    {
      GByteArray *batch = g_async_queue_pop (self->full);

      is_over = batch->len == 0;
      make_changes (self, batch);
      g_async_queue_push (self->empty, batch);
    }
  return NULL;
}

void
stk_change_queue_start_thread (StkChangeQueue *self)
{
  if (self->thread != NULL)
    return;
  while (g_async_queue_length (self->empty) < N_BATCHES)
    g_async_queue_push (self->empty, g_byte_array_new ());
  self->thread = g_thread_try_new ("changes", work, self, NULL);
}

static void
pass_on (StkChangeQueue *self)
{
  g_byte_array_set_size (self->batch, self->n_committed);
  self->n_committed = 0;
  if (self->thread == NULL)
    make_changes (self, self->batch);
  else
    {
      g_async_queue_push (self->full, self->batch);
      self->batch = g_async_queue_pop (self->empty);
    }
}

static gboolean
check (StkChangeQueue *self, GError **error)
{
  const GError *cause = g_atomic_pointer_get (&self->error);

  if (cause != NULL)
    g_propagate_error (error, g_error_copy (cause));
  return cause == NULL;
}

gboolean
stk_change_queue_drain (StkChangeQueue *self, GError **error)
{
  if (self->thread != NULL)
    {
      if (self->n_committed > 0)
        pass_on (self);
      pass_on (self);
      g_thread_join (g_steal_pointer (&self->thread));
    }
  return check (self, error);
}

gpointer
stk_change_queue_begin (StkChangeQueue *self, StkChange change)
{
  StkChange *room;

  g_byte_array_set_size (self->batch, self->n_committed + measure_change (&change));
  room = (StkChange *) (self->batch->data + self->n_committed);
  *room = change;
  return room + 1;
}

gboolean
stk_change_queue_commit (StkChangeQueue *self, GError **error)
{
  self->n_committed = self->batch->len;
  if (self->thread == NULL || self->n_committed >= BATCH_SIZE)
    pass_on (self);
  return check (self, error);
}
