/* The builder's definitions that are stored once however often they are asked for. */
#include "base/text.h"
#include "profile/builder-private.h"

/* A row's key is its first bytes, which have no padding. */
static inline gsize
get_key_size (StkTableId table, gconstpointer row)
{
  switch (table)
    {
    case STK_TABLE_MODULES:
      return G_STRUCT_OFFSET (StkModule, name);
    case STK_TABLE_FUNCTIONS:
      return G_STRUCT_OFFSET (StkFunction, origin);
    case STK_TABLE_FRAMES:
      return ((const StkFrame *) row)->offset == STK_OFFSET_NONE
                 ? G_STRUCT_OFFSET (StkFrame, function_offset)
                 : G_STRUCT_OFFSET (StkFrame, location);
    case STK_TABLE_STACKS:
      return sizeof (StkStack);
    case STK_TABLE_COLUMNS:
      return G_STRUCT_OFFSET (StkColumn, estimated);
    default:
      return stk_table_schemas[table].row_size;
    }
}

static guint32
hash_row (StkTableId table, gconstpointer row)
{
  if (table == STK_TABLE_STRINGS)
    {
      const char *text = *(const char *const *) row;

      return stk_hash_bytes (text, strlen (text));
    }
  return stk_hash_bytes (row, get_key_size (table, row));
}

static void
index_appended_rows (StkBuilder *self, StkTableId table)
{
  StkInterner *interner = &self->interners[table];

  for (; interner->n_indexed < self->tables[table].n_rows; interner->n_indexed++)
    {
      gconstpointer row = stk_table_get_row (&self->tables[table], interner->n_indexed);
      StkProbe probe = stk_hash_index_probe (&interner->index, hash_row (table, row));

      /* A file may repeat a row any number of times, and one of them is enough. */
      for (guint32 id; (id = stk_probe_next (&probe)) != 0;)
        {
          gconstpointer other = stk_table_get_row (&self->tables[table], id);

          if (table == STK_TABLE_STRINGS
                  ? g_str_equal (*(const char *const *) row, *(const char *const *) other)
                  : memcmp (row, other, get_key_size (table, row)) == 0)
            {
              row = NULL;
              break;
            }
        }
      if (row != NULL)
        stk_hash_index_insert (&interner->index, &probe, interner->n_indexed);
    }
}

static inline StkProbe
start_probe (StkBuilder *self, StkTableId table, guint32 hash)
{
  if (G_UNLIKELY (self->interners[table].n_indexed < self->tables[table].n_rows))
    index_appended_rows (self, table);
  return stk_hash_index_probe (&self->interners[table].index, hash);
}

static inline guint32
index_last_row (StkBuilder *self, StkTableId table, const StkProbe *probe)
{
  StkInterner *interner = &self->interners[table];

  stk_hash_index_insert (&interner->index, probe, interner->n_indexed);
  return interner->n_indexed++;
}

/* Inlined, so that each caller's sizes are constants. */
G_ALWAYS_INLINE static inline guint32
intern_row (StkBuilder *self, StkTableId table, gconstpointer row, gsize row_size)
{
  gsize key_size = get_key_size (table, row);
  StkProbe probe = start_probe (self, table, stk_hash_bytes (row, key_size));

  for (guint32 id; (id = stk_probe_next (&probe)) != 0;)
    if (memcmp (self->tables[table].rows + id * row_size, row, key_size) == 0)
      return id;

  memcpy (stk_table_extend (&self->tables[table], 1), row, row_size);
  return index_last_row (self, table, &probe);
}

static StkStringId
find_string (StkBuilder *self, StkProbe *probe, const char *text, gsize length)
{
  for (StkStringId id; (id = stk_probe_next (probe)) != 0;)
    {
      const char *known = stk_builder_get_string (self, id);

      if (strnlen (known, length + 1) == length && memcmp (known, text, length) == 0)
        return id;
    }
  return 0;
}

StkStringId
stk_builder_intern_len (StkBuilder *self, const char *text, gsize length)
{
  StkProbe probe;
  StkStringId id;

  if (length == 0)
    return 0;

  self->text_work += length;
  self->has_met_overlong_text |= length > STK_MAX_TEXT_SIZE;
  length = MIN (length, STK_MAX_TEXT_SIZE);
  probe = start_probe (self, STK_TABLE_STRINGS, stk_hash_bytes (text, length));
  id = find_string (self, &probe, text, length);
  if (id != 0)
    return id;

  if (!stk_text_is_clean (text, length))
    {
      g_autofree char *clean = stk_text_clean (text, (gssize) length);

      return stk_builder_intern (self, clean);
    }

  stk_builder_append_string (self, text, length);
  return index_last_row (self, STK_TABLE_STRINGS, &probe);
}

StkStringId
stk_builder_intern (StkBuilder *self, const char *text)
{
  return text != NULL ? stk_builder_intern_len (self, text, strlen (text)) : 0;
}

guint64
stk_builder_take_text_work (StkBuilder *self)
{
  guint64 work = self->text_work;

  self->text_work = 0;
  return work;
}

gboolean
stk_builder_has_met_overlong_text (StkBuilder *self)
{
  return self->has_met_overlong_text;
}

StkModuleId
stk_builder_intern_module (StkBuilder *self,
                           const char *path,
                           const char *build_id,
                           StkModuleFlags flags)
{
  const char *slash = path != NULL ? strrchr (path, '/') : NULL;
  StkModule module = { .flags = flags };
  const StkModule *known;
  StkModuleId id;

  module.path = stk_builder_intern (self, path);
  module.build_id = stk_builder_intern (self, build_id);
  module.name = stk_builder_intern (self, slash != NULL && slash[1] != '\0' ? slash + 1 : path);
  if (module.path == 0 && module.build_id == 0 && flags == 0)
    return 0;

  id = intern_row (self, STK_TABLE_MODULES, &module, sizeof module);
  known = stk_table_get_row (&self->tables[STK_TABLE_MODULES], id);
  if ((flags & ~known->flags) != 0)
    ((StkModule *) stk_builder_edit_row (self, STK_TABLE_MODULES, id))->flags |= flags;
  return id;
}

StkFunctionId
stk_builder_intern_source_function (StkBuilder *self, const StkFunction *function)
{
  StkFunction row = *function;
  const StkFunction *known;
  StkFunctionId id;

  g_return_val_if_fail (row.language < STK_N_LANGUAGES && row.origin < STK_N_ORIGINS, 0);

  id = intern_row (self, STK_TABLE_FUNCTIONS, &row, sizeof row);
  known = stk_table_get_row (&self->tables[STK_TABLE_FUNCTIONS], id);
  row.flags |= known->flags;
  if (known->origin != STK_ORIGIN_UNKNOWN)
    row.origin = known->origin;
  if (row.flags != known->flags || row.origin != known->origin)
    *(StkFunction *) stk_builder_edit_row (self, STK_TABLE_FUNCTIONS, id) = row;
  return id;
}

StkFunctionId
stk_builder_intern_function (StkBuilder *self,
                             StkStringId name,
                             StkModuleId module,
                             StkFunctionFlags flags)
{
  return stk_builder_intern_source_function (
      self, &(StkFunction){ .name = name, .module = module, .flags = flags });
}

StkFunctionId
stk_builder_intern_unnamed_function (StkBuilder *self, StkModuleId module, guint64 offset)
{
  const StkModule *row = stk_table_get_row (&self->tables[STK_TABLE_MODULES], module);
  g_autofree char *name =
      g_strdup_printf ("%.*s%s0x%" G_GINT64_MODIFIER "x", NAME_MAX,
                       stk_builder_get_string (self, row->name), row->name != 0 ? "+" : "", offset);

  return stk_builder_intern_function (self, stk_builder_intern (self, name), module,
                                      STK_FUNCTION_UNNAMED);
}

StkLocationId
stk_builder_intern_location (StkBuilder *self, const StkLocation *location)
{
  g_return_val_if_fail (location->function < self->tables[STK_TABLE_FUNCTIONS].n_rows
                            && location->inlined_into < self->tables[STK_TABLE_LOCATIONS].n_rows,
                        0);

  return intern_row (self, STK_TABLE_LOCATIONS, location, sizeof *location);
}

StkFrameId
stk_builder_intern_frame (StkBuilder *self, StkModuleId module, guint64 offset)
{
  StkFrame frame = { .offset = MIN (offset, STK_OFFSET_NONE - 1), .module = module };

  return intern_row (self, STK_TABLE_FRAMES, &frame, sizeof frame);
}

StkFrameId
stk_builder_intern_location_frame (StkBuilder *self, StkLocationId location)
{
  const StkLocation *place = stk_table_get_row (&self->tables[STK_TABLE_LOCATIONS], location);
  const StkFunction *function =
      stk_table_get_row (&self->tables[STK_TABLE_FUNCTIONS], place->function);
  StkFrame frame = { .offset = STK_OFFSET_NONE, .module = function->module, .location = location };

  return intern_row (self, STK_TABLE_FRAMES, &frame, sizeof frame);
}

StkFrameId
stk_builder_intern_function_frame (StkBuilder *self, StkFunctionId function)
{
  StkLocation location = { .function = function };

  return stk_builder_intern_location_frame (self, stk_builder_intern_location (self, &location));
}

StkFrameId
stk_builder_intern_pseudo_frame (StkBuilder *self, const char *name)
{
  StkStringId text = stk_builder_intern (self, name);

  return stk_builder_intern_function_frame (
      self, stk_builder_intern_function (self, text, 0, STK_FUNCTION_PSEUDO));
}

/* A new stack is mostly a chain of new rows. So the row after the parent is tried first, and such a
 * row is left out of the index, where each look costs a miss of the cache.
 */
StkStackId
stk_builder_intern_stack (StkBuilder *self, StkStackId parent, StkFrameId frame)
{
  StkTable *table = &self->tables[STK_TABLE_STACKS];
  StkStack stack = { parent, frame };

  if (parent + 1 == table->n_rows)
    {
      self->interners[STK_TABLE_STACKS].n_indexed +=
          self->interners[STK_TABLE_STACKS].n_indexed == table->n_rows;
      *(StkStack *) stk_table_extend (table, 1) = stack;
      return parent + 1;
    }
  if (memcmp (stk_table_get_row (table, parent + 1), &stack, sizeof stack) == 0)
    return parent + 1;
  return intern_row (self, STK_TABLE_STACKS, &stack, sizeof stack);
}

StkColumnId
stk_builder_intern_column (StkBuilder *self, const char *name, StkUnit unit, gboolean estimated)
{
  StkColumn column = { stk_builder_intern (self, name), unit, .estimated = estimated != FALSE };

  g_return_val_if_fail (unit < STK_N_UNITS, 0);

  return intern_row (self, STK_TABLE_COLUMNS, &column, sizeof column);
}

StkCounterId
stk_builder_intern_counter (StkBuilder *self, const StkCounter *counter)
{
  g_return_val_if_fail (counter->unit < STK_N_UNITS, 0);

  return intern_row (self, STK_TABLE_COUNTERS, counter, sizeof *counter);
}

static StkFrameId
intern_named_frame (StkBuilder *self, StkFrame frame)
{
  if (frame.offset != STK_OFFSET_NONE)
    {
      StkFrameId id = stk_builder_intern_frame (self, frame.module, frame.offset);

      if (stk_builder_get_frame (self, id)->location == 0)
        stk_builder_name_frame (self, id, frame.location, frame.function_offset);
      if (stk_builder_get_frame (self, id)->location == frame.location)
        return id;
    }
  return stk_builder_intern_location_frame (self, frame.location);
}

guint32
stk_builder_intern_row (StkBuilder *self, StkTableId table, gconstpointer row)
{
  const StkModule *module = row;

  g_return_val_if_fail (table > STK_TABLE_STRINGS && table <= STK_TABLE_LAST_DEFINITION, 0);

  switch (table)
    {
    case STK_TABLE_MODULES:
      return stk_builder_intern_module (self, stk_builder_get_string (self, module->path),
                                        stk_builder_get_string (self, module->build_id),
                                        module->flags);
    case STK_TABLE_FUNCTIONS:
      return stk_builder_intern_source_function (self, row);
    case STK_TABLE_FRAMES:
      return intern_named_frame (self, *(const StkFrame *) row);
    default:
      /* Equal rows of an editable table are still two lifetimes. */
      if (!stk_table_is_editable (table))
        return intern_row (self, table, row, stk_table_schemas[table].row_size);
      stk_builder_append_rows (self, table, row, 1);
      return self->tables[table].n_rows - 1;
    }
}
