#include "config.h"

#include <glib/gi18n.h>

#include "base/error.h"
#include "base/text.h"
#include "profile/builder-private.h"

#define STRING_CHUNK_SIZE 65536

StkBuilder *
stk_builder_new (void)
{
  StkBuilder *self = g_new0 (StkBuilder, 1);

  self->view.format = "stoker";
  self->strings = g_atomic_rc_box_new0 (StkStringStore);
  self->strings->chunk = g_string_chunk_new (STRING_CHUNK_SIZE);
  for (guint i = 0; i < STK_N_TABLES; i++)
    stk_table_init (&self->tables[i], stk_table_schemas[i].row_size);

  for (guint i = 0; i <= STK_TABLE_LAST_DEFINITION; i++)
    {
      memset (stk_table_extend (&self->tables[i], 1), 0, stk_table_schemas[i].row_size);
      stk_hash_index_init (&self->interners[i].index);
      self->interners[i].n_indexed = 1;
    }
  *(const char **) stk_builder_edit_row (self, STK_TABLE_STRINGS, 0) = "";
  stk_builder_edit_process (self, 0)->end_ns = STK_TIME_OPEN;
  stk_builder_edit_thread (self, 0)->end_ns = STK_TIME_OPEN;
  self->n_named_frames = 1;
  return self;
}

StkBuilder *
stk_builder_new_from_profile (const StkProfile *profile)
{
  StkBuilder *self = stk_builder_new ();

  self->view.format = profile->format;
  self->view.info = profile->info;
  for (StkStringId id = 1; id < profile->n_strings; id++)
    stk_builder_append_string (self, profile->strings[id], strlen (profile->strings[id]));

  for (StkTableId table = STK_TABLE_STRINGS + 1; table < STK_N_TABLES; table++)
    {
      guint32 first = self->tables[table].n_rows;
      guint32 n_rows;
      const guint8 *rows = stk_profile_get_rows (profile, table, &n_rows);

      stk_builder_append_rows (self, table, rows + first * self->tables[table].row_size,
                               n_rows - first);
    }
  return self;
}

void
stk_builder_free (StkBuilder *self)
{
  for (guint i = 0; i < STK_N_TABLES; i++)
    {
      stk_table_clear (&self->tables[i]);
      g_clear_pointer (&self->numberings[i].numbers, g_array_unref);
    }
  for (guint i = 0; i <= STK_TABLE_LAST_DEFINITION; i++)
    stk_hash_index_clear (&self->interners[i].index);
  stk_string_store_unref (self->strings);
  g_free (self);
}

const StkProfile *
stk_builder_peek (StkBuilder *self)
{
  for (guint i = 0; i < STK_N_TABLES; i++)
    {
      const StkTableSchema *schema = &stk_table_schemas[i];

      memcpy (G_STRUCT_MEMBER_P (&self->view, schema->rows_offset), &self->tables[i].rows,
              sizeof (gpointer));
      G_STRUCT_MEMBER (guint32, &self->view, schema->count_offset) = self->tables[i].n_rows;
    }
  return &self->view;
}

void
stk_builder_name_new_frames (StkBuilder *self)
{
  for (; self->n_named_frames < self->tables[STK_TABLE_FRAMES].n_rows; self->n_named_frames++)
    {
      const StkFrame *frame = stk_builder_get_frame (self, self->n_named_frames);
      StkLocation location = { 0 };

      if (frame->location != 0)
        continue;
      location.function = stk_builder_intern_unnamed_function (self, frame->module, frame->offset);
      stk_builder_name_frame (self, self->n_named_frames,
                              stk_builder_intern_location (self, &location), 0);
    }
}

static void
find_last_event (StkBuilder *self, StkTableId table)
{
  const StkField *span = stk_table_find_field (table, STK_ROLE_SPAN);

  for (guint32 i = self->n_timed_rows[table]; i < self->tables[table].n_rows; i++)
    {
      const gint64 *row = stk_table_get_row (&self->tables[table], i);
      gint64 end_ns;

      if (!__builtin_add_overflow (
              *row, span != NULL ? G_STRUCT_MEMBER (gint64, row, span->offset) : 0, &end_ns))
        self->last_event_ns = MAX (self->last_event_ns, end_ns);
    }
  self->n_timed_rows[table] = self->tables[table].n_rows;
}

StkProfile *
stk_builder_snapshot (StkBuilder *self)
{
  StkProfile *profile;

  g_return_val_if_fail (!self->has_dropped_events, NULL);

  stk_builder_name_new_frames (self);
  for (StkTableId table = STK_TABLE_FIRST_EVENT; table < STK_N_TABLES; table++)
    find_last_event (self, table);

  profile = stk_profile_new (stk_builder_peek (self), self->tables, self->strings);
  profile->info.duration_ns = MAX (profile->info.duration_ns, self->last_event_ns);
  return profile;
}

void
stk_builder_drop_events (StkBuilder *self)
{
  self->has_dropped_events = TRUE;
  for (StkTableId table = STK_TABLE_FIRST_EVENT; table < STK_N_TABLES; table++)
    {
      self->n_dropped[table] += self->tables[table].n_rows;
      self->tables[table].n_rows = 0;
      stk_table_unshare (&self->tables[table]);
    }
}

StkProfileInfo *
stk_builder_get_info (StkBuilder *self)
{
  return &self->view.info;
}

void
stk_builder_set_format (StkBuilder *self, const char *static_name)
{
  self->view.format = static_name;
}

const char *
stk_builder_get_string (StkBuilder *self, StkStringId string)
{
  return ((const char *const *) self->tables[STK_TABLE_STRINGS].rows)[string];
}

const StkFrame *
stk_builder_get_frame (StkBuilder *self, StkFrameId frame)
{
  return stk_table_get_row (&self->tables[STK_TABLE_FRAMES], frame);
}

const StkStack *
stk_builder_get_stack (StkBuilder *self, StkStackId stack)
{
  return stk_table_get_row (&self->tables[STK_TABLE_STACKS], stack);
}

gboolean
stk_builder_reserve (StkBuilder *self, StkTableId table, guint32 n_rows, GError **error)
{
  if (stk_table_try_reserve (&self->tables[table], n_rows))
    return TRUE;

  g_set_error (error, STK_ERROR, STK_ERROR_LIMIT,
               _ ("The profile is too large for the memory available (over %u rows of %s)"),
               self->tables[table].n_rows, stk_table_schemas[table].name);
  return FALSE;
}

guint32
stk_builder_count_rows (StkBuilder *self, StkTableId table)
{
  return self->tables[table].n_rows;
}

void
stk_builder_append_string (StkBuilder *self, const char *text, gsize length)
{
  g_autofree char *clean =
      stk_text_is_clean (text, length) ? NULL : stk_text_clean (text, (gssize) length);
  const char **row = stk_table_extend (&self->tables[STK_TABLE_STRINGS], 1);

  self->has_met_overlong_text |= length > STK_MAX_TEXT_SIZE;
  *row = clean != NULL ? g_string_chunk_insert (self->strings->chunk, clean)
                       : g_string_chunk_insert_len (self->strings->chunk, text, (gssize) length);
}

void
stk_builder_append_rows (StkBuilder *self, StkTableId table, gconstpointer rows, guint32 n_rows)
{
  if (n_rows > 0)
    memcpy (stk_table_extend (&self->tables[table], n_rows), rows,
            n_rows * self->tables[table].row_size);
}

gpointer
stk_builder_edit_row (StkBuilder *self, StkTableId table, guint32 index)
{
  g_return_val_if_fail (table < STK_N_TABLES && index < self->tables[table].n_rows, NULL);

  stk_table_unshare (&self->tables[table]);
  return stk_table_get_row (&self->tables[table], index);
}

static inline guint32
add_row (StkBuilder *self, StkTableId table, gconstpointer row, gsize size)
{
  memcpy (stk_table_extend (&self->tables[table], 1), row, size);
  return self->tables[table].n_rows - 1;
}

void
stk_builder_set_property (StkBuilder *self, const char *key, const char *value)
{
  StkProperty property = { stk_builder_intern (self, key), stk_builder_intern (self, value) };

  g_return_if_fail (key != NULL);

  add_row (self, STK_TABLE_PROPERTIES, &property, sizeof property);
}

void
stk_builder_add_notice (StkBuilder *self, const char *kind, const char *text, const char *remedy)
{
  const guint32 n_compared = 1024; /* a file may hold any number */
  const StkTable *notices = &self->tables[STK_TABLE_NOTICES];
  StkNotice notice = { stk_builder_intern (self, kind), stk_builder_intern (self, text),
                       stk_builder_intern (self, remedy) };

  for (guint32 i = notices->n_rows - MIN (notices->n_rows, n_compared); i < notices->n_rows; i++)
    if (memcmp (stk_table_get_row (notices, i), &notice, sizeof notice) == 0)
      return;
  add_row (self, STK_TABLE_NOTICES, &notice, sizeof notice);
}

void
stk_builder_name_frame (StkBuilder *self,
                        StkFrameId frame,
                        StkLocationId location,
                        guint32 function_offset)
{
  StkFrame *row = stk_builder_edit_row (self, STK_TABLE_FRAMES, frame);

  g_return_if_fail (location < self->tables[STK_TABLE_LOCATIONS].n_rows);

  row->location = location;
  row->function_offset = function_offset;
}

StkProcessId
stk_builder_add_process (StkBuilder *self, gint64 pid, const char *name, gint64 start_ns)
{
  StkProcess process = { .start_ns = start_ns,
                         .end_ns = STK_TIME_OPEN,
                         .pid = pid,
                         .name = stk_builder_intern (self, name) };

  return add_row (self, STK_TABLE_PROCESSES, &process, sizeof process);
}

StkThreadId
stk_builder_add_thread (
    StkBuilder *self, StkProcessId process, gint64 tid, const char *name, gint64 start_ns)
{
  StkThread thread = { .start_ns = start_ns,
                       .end_ns = STK_TIME_OPEN,
                       .tid = tid,
                       .process = process,
                       .name = stk_builder_intern (self, name) };

  g_return_val_if_fail (process < self->tables[STK_TABLE_PROCESSES].n_rows, 0);

  return add_row (self, STK_TABLE_THREADS, &thread, sizeof thread);
}

StkLockId
stk_builder_add_lock (StkBuilder *self, const StkLock *lock)
{
  g_return_val_if_fail (lock->type < STK_N_LOCK_TYPES, 0);

  return add_row (self, STK_TABLE_LOCKS, lock, sizeof *lock);
}

StkProcess *
stk_builder_edit_process (StkBuilder *self, StkProcessId process)
{
  return stk_builder_edit_row (self, STK_TABLE_PROCESSES, process);
}

StkThread *
stk_builder_edit_thread (StkBuilder *self, StkThreadId thread)
{
  return stk_builder_edit_row (self, STK_TABLE_THREADS, thread);
}

StkLock *
stk_builder_edit_lock (StkBuilder *self, StkLockId lock)
{
  return stk_builder_edit_row (self, STK_TABLE_LOCKS, lock);
}

#define DEFINE_ADD(id, number, Row, member, add)                                                   \
  guint32 add (StkBuilder *self, const Row *row)                                                   \
  {                                                                                                \
    return (guint32) self->n_dropped[id] + add_row (self, id, row, sizeof *row);                   \
  }
STK_EVENT_TABLES (DEFINE_ADD)
