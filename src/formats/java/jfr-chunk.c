#include "config.h"

#include "formats/java/jfr-chunk.h"

#include <glib/gi18n.h>

#define MAX_DEPTH 32 /* of values within values, and of the metadata's elements */

enum
{
  EVENT_METADATA,
  EVENT_CONSTANTS,
};

typedef enum
{
  TEXT_NULL,
  TEXT_EMPTY,
  TEXT_CONSTANT,
  TEXT_UTF8,
  TEXT_UTF16,
  TEXT_LATIN1,
} TextCoding;

typedef enum
{
  KIND_RECORD,
  KIND_INTEGER,
  KIND_FIXED, /* never a varint */
  KIND_STRING,
} Kind;

typedef struct
{
  const char *name;
  guint64 type_id;
  const StkJfrType *type;
  gboolean is_constant;
  gboolean is_array;
} Field;

struct _StkJfrType
{
  const char *name;
  guint64 id;
  Kind kind;
  guint size;
  guint first_field;
  guint n_fields;
};

struct _StkJfrChunk
{
  StkImport *import;
  StkCursor whole;
  StkCursor rest;
  guint64 end_offset;
  gboolean has_varints;
  GPtrArray *strings; /* of the metadata */
  GArray *types;
  GArray *fields;
  StkIdMap type_numbers; /* by id, from 1 */
  StkIdMap constants;    /* by type and key: how far into the chunk, from 1 */
  const StkJfrType *string_type;
  GString *text;
  gsize work; /* bytes stepped over since the import was told */
};

/* As LEB128, except that a ninth byte has eight bits. */
static guint64
read_integer (const StkJfrChunk *self, StkCursor *cursor, guint size)
{
  guint64 value = 0;

  if (!self->has_varints)
    return size == 8   ? stk_cursor_read_u64 (cursor)
           : size == 4 ? stk_cursor_read_u32 (cursor)
                       : stk_cursor_read_u16 (cursor);
  for (guint shift = 0; shift < 56; shift += 7)
    {
      guint8 byte = stk_cursor_read_u8 (cursor);

      value |= (guint64) (byte & 0x7f) << shift;
      if (byte < 0x80)
        return value;
    }
  return value | (guint64) stk_cursor_read_u8 (cursor) << 56;
}

static StkCursor
cursor_at (const StkJfrChunk *self, const guint8 *at)
{
  StkCursor cursor = self->whole;

  cursor.at = at;
  return cursor;
}

static const StkJfrType *
find_type (const StkJfrChunk *self, guint64 id)
{
  guint32 number = stk_id_map_lookup (&self->type_numbers, id, 0);

  return number != 0 ? &g_array_index (self->types, StkJfrType, number - 1) : NULL;
}

static StkJfrValue
read_constant (const StkJfrChunk *self, StkCursor *cursor, const StkJfrType *type)
{
  guint64 key = read_integer (self, cursor, 8);
  guint32 place = type != NULL ? stk_id_map_lookup (&self->constants, type->id, key) : 0;

  return place != 0 ? (StkJfrValue){ type, self->whole.at + place - 1 } : (StkJfrValue){ 0 };
}

/* Appends it to @text, unless that is NULL. Returns the constant that it stands for, if any. */
static StkJfrValue
read_text (const StkJfrChunk *self, StkCursor *cursor, GString *text)
{
  TextCoding coding = stk_cursor_read_u8 (cursor);
  guint64 length = coding > TEXT_CONSTANT ? read_integer (self, cursor, 4) : 0;
  g_autofree gunichar2 *units = NULL;

  if (coding == TEXT_CONSTANT)
    return read_constant (self, cursor, self->string_type);
  if (coding > TEXT_LATIN1 || length > stk_cursor_get_remaining (cursor))
    stk_cursor_fail (cursor);
  else if (coding == TEXT_UTF8 && text != NULL)
    g_string_append_len (text, (const char *) stk_cursor_take (cursor, length), (gssize) length);
  else if (coding != TEXT_UTF16 && text == NULL)
    stk_cursor_take (cursor, length);
  else
    {
      units = g_new (gunichar2, length + 1);
      for (guint64 i = 0; i < length; i++)
        units[i] =
            coding == TEXT_UTF16 ? read_integer (self, cursor, 2) : stk_cursor_read_u8 (cursor);
    }

  if (units != NULL && text != NULL)
    {
      g_autofree char *converted = g_utf16_to_utf8 (units, (glong) length, NULL, NULL, NULL);

      g_string_append (text, converted != NULL ? converted : STK_NAME_UNKNOWN);
    }
  return (StkJfrValue){ 0 };
}

static void skip_value (StkJfrChunk *self, StkCursor *cursor, const StkJfrType *type, guint depth);

static void
skip_field (StkJfrChunk *self, StkCursor *cursor, const Field *field, guint depth)
{
  for (guint64 n = field->is_array ? read_integer (self, cursor, 4) : 1; n > 0 && !cursor->overrun;
       n--)
    if (field->is_constant)
      read_integer (self, cursor, 8);
    else
      skip_value (self, cursor, field->type, depth + 1);
}

/* Each value takes a byte or more, or it fails, so a file's size bounds the work. */
static void
skip_value (StkJfrChunk *self, StkCursor *cursor, const StkJfrType *type, guint depth)
{
  if (type == NULL || depth > MAX_DEPTH || (type->kind == KIND_RECORD && type->n_fields == 0))
    stk_cursor_fail (cursor);
  else if (type->kind == KIND_INTEGER)
    read_integer (self, cursor, type->size);
  else if (type->kind == KIND_FIXED)
    stk_cursor_take (cursor, type->size);
  else if (type->kind == KIND_STRING)
    read_text (self, cursor, NULL);
  else
    for (guint i = 0; i < type->n_fields && !cursor->overrun; i++)
      skip_field (self, cursor, &g_array_index (self->fields, Field, type->first_field + i), depth);
}

StkJfrValue
stk_jfr_get (StkJfrChunk *self, StkJfrValue value, const char *name)
{
  StkCursor cursor = cursor_at (self, value.at);

  if (self->work > 1 << 20 && !stk_import_may_continue (self->import, self->work))
    return (StkJfrValue){ 0 };
  self->work %= 1 << 20;
  for (guint i = 0; value.type != NULL && i < value.type->n_fields && !cursor.overrun; i++)
    {
      const Field *field = &g_array_index (self->fields, Field, value.type->first_field + i);
      const guint8 *start = cursor.at;

      if (*field->name != *name || strcmp (field->name, name) != 0)
        skip_field (self, &cursor, field, 0);
      else if (field->is_constant)
        return field->is_array ? (StkJfrValue){ 0 } : read_constant (self, &cursor, field->type);
      else
        {
          guint64 length = field->is_array ? read_integer (self, &cursor, 4) : 0;

          return (StkJfrValue){ field->type, cursor.at, length };
        }
      self->work += cursor.at - start;
    }
  return (StkJfrValue){ 0 };
}

gboolean
stk_jfr_next_element (StkJfrChunk *self, StkJfrValue *array, StkJfrValue *element)
{
  StkCursor cursor = cursor_at (self, array->at);

  if (array->length == 0)
    return FALSE;
  *element = (StkJfrValue){ array->type, array->at };
  skip_value (self, &cursor, array->type, 0);
  self->work += cursor.at - array->at;
  array->at = cursor.at;
  array->length--;
  return !cursor.overrun;
}

gint64
stk_jfr_get_integer (StkJfrChunk *self, StkJfrValue value, const char *field)
{
  StkJfrValue number = stk_jfr_get (self, value, field);
  StkCursor cursor = cursor_at (self, number.at);
  guint64 bits;

  if (number.type != NULL && number.type->size == 1)
    return stk_cursor_read_u8 (&cursor);
  if (number.type == NULL || number.type->kind != KIND_INTEGER)
    return 0;
  bits = read_integer (self, &cursor, number.type->size);
  return number.type->size == 4 ? (gint32) bits : (gint64) bits;
}

const char *
stk_jfr_get_text (StkJfrChunk *self, StkJfrValue value, const char *field)
{
  g_string_truncate (self->text, 0);
  value = stk_jfr_get (self, value, field);
  /* A name is a Symbol, which has a string, which may stand for a constant. */
  for (guint depth = 0; value.type != NULL && depth < MAX_DEPTH; depth++)
    {
      StkCursor cursor = cursor_at (self, value.at);

      if (value.type->kind == KIND_STRING)
        value = read_text (self, &cursor, self->text);
      else if (value.type->n_fields == 1)
        value = stk_jfr_get (self, value,
                             g_array_index (self->fields, Field, value.type->first_field).name);
    }
  self->work += self->text->len;
  return self->text->str;
}

static const char *
read_string_index (StkJfrChunk *self, StkCursor *cursor)
{
  guint64 index = read_integer (self, cursor, 4);

  if (index < self->strings->len)
    return self->strings->pdata[index];
  stk_cursor_fail (cursor);
  return "";
}

static void
add_type (StkJfrChunk *self, const char *name, guint64 id)
{
  static const StkJfrType primitives[] = {
    { "long", 0, KIND_INTEGER, 8 },         { "int", 0, KIND_INTEGER, 4 },
    { "short", 0, KIND_INTEGER, 2 },        { "char", 0, KIND_INTEGER, 2 },
    { "double", 0, KIND_FIXED, 8 },         { "float", 0, KIND_FIXED, 4 },
    { "byte", 0, KIND_FIXED, 1 },           { "boolean", 0, KIND_FIXED, 1 },
    { "java.lang.String", 0, KIND_STRING },
  };
  StkJfrType type = { name, id, .first_field = self->fields->len };

  for (guint i = 0; i < G_N_ELEMENTS (primitives); i++)
    if (g_str_equal (name, primitives[i].name))
      type.kind = primitives[i].kind, type.size = primitives[i].size;
  g_array_append_val (self->types, type);
  *stk_id_map_slot (&self->type_numbers, id, 0) = self->types->len;
}

/* The metadata is a tree of elements with attributes. A "class" holds its "field"s. */
static void
read_element (StkJfrChunk *self, StkCursor *cursor, guint depth)
{
  const char *kind = read_string_index (self, cursor);
  Field field = { "" };
  guint64 id = 0;

  for (guint64 n = read_integer (self, cursor, 4); n > 0 && !cursor->overrun; n--)
    {
      const char *key = read_string_index (self, cursor), *value = read_string_index (self, cursor);

      if (g_str_equal (key, "name"))
        field.name = value;
      else if ((g_str_equal (key, "id") || g_str_equal (key, "class")) && strnlen (value, 32) < 32)
        field.type_id = id = g_ascii_strtoull (value, NULL, 10);
      field.is_constant |= g_str_equal (key, "constantPool") && g_str_equal (value, "true");
      field.is_array |= g_str_equal (key, "dimension") && g_str_equal (value, "1");
    }
  if (g_str_equal (kind, "class"))
    add_type (self, field.name, id);
  else if (g_str_equal (kind, "field") && self->types->len > 0)
    {
      g_array_append_val (self->fields, field);
      g_array_index (self->types, StkJfrType, self->types->len - 1).n_fields++;
    }

  if (depth == MAX_DEPTH)
    stk_cursor_fail (cursor);
  for (guint64 n = read_integer (self, cursor, 4); n > 0 && !cursor->overrun; n--)
    read_element (self, cursor, depth + 1);
}

/* Both kinds of bookkeeping event start with a time, a duration and a link to others. */
static void
skip_event_start (StkJfrChunk *self, StkCursor *event)
{
  for (guint i = 0; i < 3; i++)
    read_integer (self, event, 8);
}

static gboolean
read_metadata (StkJfrChunk *self, StkCursor *event)
{
  skip_event_start (self, event);
  for (guint64 n = read_integer (self, event, 4);
       n > 0 && !event->overrun && stk_import_may_continue (self->import, 0); n--)
    {
      read_text (self, event, g_string_truncate (self->text, 0));
      g_ptr_array_add (self->strings, g_strdup (self->text->str));
    }
  read_element (self, event, 0);

  for (guint i = 0; i < self->fields->len; i++)
    {
      Field *field = &g_array_index (self->fields, Field, i);

      field->type = find_type (self, field->type_id);
    }
  for (guint i = 0; i < self->types->len; i++)
    if (g_array_index (self->types, StkJfrType, i).kind == KIND_STRING)
      self->string_type = &g_array_index (self->types, StkJfrType, i);
  return !event->overrun;
}

static gboolean
index_constants (StkJfrChunk *self, StkCursor *event)
{
  skip_event_start (self, event);
  stk_cursor_read_u8 (event);
  for (guint64 n_pools = read_integer (self, event, 4); n_pools > 0 && !event->overrun; n_pools--)
    {
      guint64 id = read_integer (self, event, 8);
      const StkJfrType *type = find_type (self, id);

      for (guint64 n = read_integer (self, event, 4);
           n > 0 && !event->overrun && stk_import_may_continue (self->import, 0); n--)
        {
          guint32 *place = stk_id_map_slot (&self->constants, id, read_integer (self, event, 8));

          *place = event->at - self->whole.at + 1;
          skip_value (self, event, type, 0);
        }
    }
  return !event->overrun;
}

/* An event is its size, its type and its fields. */
static gboolean
take_event (StkJfrChunk *self, StkCursor *events, guint64 *type_id, StkCursor *event)
{
  StkCursor head = *events;
  guint64 size = read_integer (self, &head, 4);
  gsize n_read = head.at - events->at;

  if (head.overrun || size <= n_read || size > stk_cursor_get_remaining (events))
    return FALSE;
  *event = stk_cursor_split (events, size);
  stk_cursor_take (event, n_read);
  *type_id = read_integer (self, event, 8);
  return stk_input_may_continue (self->import->input, size);
}

/* The last metadata has all the types of the earlier ones. */
static gboolean
index_chunk (StkJfrChunk *self, GError **error)
{
  StkCursor events = self->whole, event, metadata = { 0 };
  gboolean is_sound;
  guint64 id;

  while (take_event (self, &events, &id, &event))
    if (id == EVENT_METADATA)
      metadata = event;
  self->end_offset = stk_cursor_get_offset (&events);
  if (metadata.at == NULL)
    return stk_fail_cut_short (error, self->end_offset);

  event = metadata;
  is_sound = read_metadata (self, &event);
  for (events = self->whole; is_sound && take_event (self, &events, &id, &event);)
    is_sound = id != EVENT_CONSTANTS || index_constants (self, &event);
  return is_sound
         || stk_fail_damaged (error, _ ("it stops making sense at offset %llu"),
                              (unsigned long long) stk_cursor_get_offset (&event));
}

StkJfrChunk *
stk_jfr_chunk_new (StkImport *import, StkCursor events, gboolean has_varints, GError **error)
{
  g_autoptr (StkJfrChunk) self = NULL;

  g_return_val_if_fail (stk_cursor_get_remaining (&events) < G_MAXUINT32, NULL);

  self = g_new0 (StkJfrChunk, 1);
  events.swapped = G_BYTE_ORDER != G_BIG_ENDIAN;
  *self = (StkJfrChunk){ import,
                         events,
                         events,
                         0,
                         has_varints,
                         g_ptr_array_new_with_free_func (g_free),
                         g_array_new (FALSE, FALSE, sizeof (StkJfrType)),
                         g_array_new (FALSE, FALSE, sizeof (Field)),
                         .text = g_string_new (NULL) };
  stk_id_map_init (&self->type_numbers);
  stk_id_map_init (&self->constants);
  return index_chunk (self, error) ? g_steal_pointer (&self) : NULL;
}

void
stk_jfr_chunk_free (StkJfrChunk *self)
{
  g_ptr_array_unref (self->strings);
  g_array_unref (self->types);
  g_array_unref (self->fields);
  stk_id_map_clear (&self->type_numbers);
  stk_id_map_clear (&self->constants);
  g_string_free (self->text, TRUE);
  g_free (self);
}

const char *
stk_jfr_chunk_next_event (StkJfrChunk *self, StkJfrValue *event)
{
  StkCursor body;
  guint64 id;

  while (take_event (self, &self->rest, &id, &body))
    {
      *event = (StkJfrValue){ find_type (self, id), body.at };
      if (id > EVENT_CONSTANTS && event->type != NULL)
        return event->type->name;
    }
  return NULL;
}

guint64
stk_jfr_chunk_get_end (const StkJfrChunk *self)
{
  return self->end_offset;
}
