#include "config.h"

#include "formats/io/json.h"

#include <glib/gi18n.h>
#include <math.h>
#include <yajl/yajl_parse.h>

#include "base/error.h"
#include "formats/io/import.h"
#include "formats/io/load-limits.h"
#include "formats/io/str.h"

#define MAX_STREAM_DEPTH 4
#define MAX_EXACT_DIGITS 15
#define MAX_DESCRIPTION_BYTES 512
#define MAX_UNSORTED_MEMBERS 64
#define PIECE_SIZE (256 << 10)

typedef struct
{
  StkJsonType type; /* an array is of numbers until something else comes */
  gsize first;      /* its place among the pending values, or the pending numbers */
  const StkJsonStream *stream;
  StkArena mark; /* to which a stream goes back after each element */
} Container;

typedef struct
{
  gpointer items;
  gsize length;
  gsize capacity;
} Pile;

typedef struct
{
  StkInput *input;
  const StkJsonReading *reading;
  StkArena *arena;
  Pile containers;
  /* The contents of the open containers. */
  Pile values;
  Pile numbers;
  guint64 n_tokens;
  StkJson root;
  gboolean is_complete;
  yajl_handle lexer;
  gboolean is_replaying;
  GError *error;
} Parser;

static inline gpointer
pile_push (Pile *pile, gsize item_size)
{
  if (G_UNLIKELY (pile->length == pile->capacity))
    {
      pile->capacity = MAX (2 * pile->capacity, 64);
      pile->items = g_realloc_n (pile->items, pile->capacity, item_size);
    }
  return (guint8 *) pile->items + pile->length++ * item_size;
}

#define PUSH(pile, Type) (*(Type *) pile_push (pile, sizeof (Type)))
#define ITEMS(pile, Type) ((Type *) (pile).items)

static void
unpack_numbers (Parser *self, Container *array)
{
  gsize first_value = self->values.length;

  for (gsize i = array->first; i < self->numbers.length; i++)
    PUSH (&self->values, StkJson) = stk_json_at (
        (StkJson){ STK_JSON_NUMBERS, 1, .numbers = &ITEMS (self->numbers, double)[i] }, 0);
  self->numbers.length = array->first;
  array->type = STK_JSON_ARRAY;
  array->first = first_value;
}

static inline int
add_value (Parser *self, StkJson value)
{
  Container *top;

  self->n_tokens++;
  if (self->containers.length == 0)
    {
      self->root = value;
      self->is_complete = TRUE;
      return TRUE;
    }

  top = &ITEMS (self->containers, Container)[self->containers.length - 1];
  if (top->stream != NULL)
    {
      gboolean is_taken = top->stream->take (self->reading->data, value, &self->error);

      stk_arena_rewind (self->arena, &top->mark);
      return is_taken;
    }
  if (top->type == STK_JSON_NUMBERS && value.type <= STK_JSON_NUMBER)
    {
      PUSH (&self->numbers, double) = stk_json_number (value, NAN);
      return TRUE;
    }
  if (top->type == STK_JSON_NUMBERS)
    {
      gsize size = (self->numbers.length - top->first) * sizeof value;

      if (size > PIECE_SIZE && !stk_input_has_room (self->input, 2 * size))
        return FALSE;
      unpack_numbers (self, top);
    }
  PUSH (&self->values, StkJson) = value;
  return TRUE;
}

static int
add_null (void *data)
{
  return add_value (data, (StkJson){ 0 });
}

static int
add_boolean (void *data, int value)
{
  return add_value (data, (StkJson){ STK_JSON_NUMBER, .number = value != 0 });
}

/* Few digits and a power of ten are both exact, so their quotient is rounded correctly. */
static double
parse_number (const char *text, size_t length)
{
  g_autofree char *terminated = NULL;
  gint64 digits = 0, divisor = 0;
  size_t at = *text == '-';

  for (; length <= MAX_EXACT_DIGITS && at < length && (text[at] | 0x20) != 'e'; at++)
    if (text[at] == '.')
      divisor = 1;
    else
      {
        digits = digits * 10 + (text[at] - '0');
        divisor *= 10;
      }
  if (at == length)
    return (double) (*text == '-' ? -digits : digits) / (double) MAX (divisor, 1);

  terminated = g_strndup (text, length);
  return g_ascii_strtod (terminated, NULL);
}

static int
add_number (void *data, const char *text, size_t length)
{
  return add_value (data, (StkJson){ STK_JSON_NUMBER, .number = parse_number (text, length) });
}

static int
add_string (void *data, const unsigned char *text, size_t length)
{
  Parser *self = data;
  char *copy;

  if (G_UNLIKELY (self->is_replaying))
    return TRUE;
  copy = stk_arena_allocate (self->arena, length + 1);
  memcpy (copy, text, length);
  copy[length] = '\0';
  return add_value (self, (StkJson){ STK_JSON_STRING, length, .text = copy });
}

/* Whether the open containers, of which the last is new, lie at @path. */
static gboolean
is_at_path (Parser *self, const char *path)
{
  const Container *containers = self->containers.items;

  for (gsize i = 0; i < self->containers.length; i++)
    {
      const char *step = "[]";

      if (containers[i].type == STK_JSON_OBJECT)
        {
          gsize end = self->values.length;

          for (gsize inner = self->containers.length; inner-- > i + 1;)
            if (containers[inner].type != STK_JSON_NUMBERS)
              end = containers[inner].first;
          step = ITEMS (self->values, StkJson)[end - 1].text;
          path += *path == '.';
        }
      if (strncmp (path, step, strlen (step)) != 0)
        return FALSE;
      path += strlen (step);
    }
  return *path == '\0';
}

static int
open_container (Parser *self, StkJsonType type)
{
  Container *top;

  if (self->is_replaying)
    return TRUE;
  if (self->containers.length == STK_LIMIT_JSON_DEPTH)
    {
      g_set_error (&self->error, STK_ERROR, STK_ERROR_LIMIT,
                   _ ("Its JSON is nested deeper than the limit of %u levels"),
                   STK_LIMIT_JSON_DEPTH);
      return FALSE;
    }

  top = pile_push (&self->containers, sizeof (Container));
  *top = (Container){ type, type == STK_JSON_OBJECT ? self->values.length : self->numbers.length };
  if (type == STK_JSON_OBJECT || self->containers.length > MAX_STREAM_DEPTH)
    return TRUE;
  for (const StkJsonStream *stream = self->reading->streams; stream != NULL && stream->path != NULL;
       stream++)
    if (is_at_path (self, stream->path))
      {
        /* Going back to a nearly full block would take a new one for every element. */
        if (self->arena->n_left < 4096)
          stk_arena_grow (self->arena, 0);
        top->stream = stream;
        top->mark = *self->arena;
      }
  return TRUE;
}

static int
open_object (void *data)
{
  return open_container (data, STK_JSON_OBJECT);
}

static int
open_array (void *data)
{
  return open_container (data, STK_JSON_NUMBERS);
}

static int
compare_keys (gconstpointer a, gconstpointer b, gpointer unused)
{
  return strcmp (((const StkJson *) a)->text, ((const StkJson *) b)->text);
}

static int
close_container (void *data)
{
  Parser *self = data;
  const Container *top = &ITEMS (self->containers, Container)[--self->containers.length];
  Pile *pile = top->type == STK_JSON_NUMBERS ? &self->numbers : &self->values;
  gsize item_size = top->type == STK_JSON_NUMBERS ? sizeof (double) : sizeof (StkJson);
  gsize length = pile->length - top->first;
  gpointer items = stk_arena_allocate (self->arena, length * item_size);
  StkJson value;

  if (length > 0)
    memcpy (items, (guint8 *) pile->items + top->first * item_size, length * item_size);
  pile->length = top->first;
  length /= top->type == STK_JSON_OBJECT ? 2 : 1;
  if (top->type == STK_JSON_OBJECT && length > MAX_UNSORTED_MEMBERS)
    g_qsort_with_data (items, (int) MIN (length, G_MAXINT), 2 * item_size, compare_keys, NULL);
  value = (StkJson){ top->type, MIN (length, G_MAXUINT32), .items = items };
  return (value.type != STK_JSON_OBJECT || self->reading->replace == NULL
          || self->reading->replace (self->reading->data, &value, &self->error))
         && add_value (self, value);
}

static gboolean
is_in_root_array (const Parser *self)
{
  return self->reading->may_be_cut && self->containers.length == 1
         && ITEMS (self->containers, Container)[0].stream != NULL;
}

static gboolean
explain_fault (Parser *self, guint64 offset, GError **error)
{
  unsigned char *message;

  if (self->error != NULL)
    {
      g_propagate_error (error, g_steal_pointer (&self->error));
      return FALSE;
    }
  message = yajl_get_error (self->lexer, 0, NULL, 0);
  stk_fail_damaged (error, _ ("its JSON goes wrong near offset %llu (%s)"),
                    (unsigned long long) offset, g_strchomp ((char *) message));
  yajl_free_error (self->lexer, message);
  return FALSE;
}

/* YAJL can't go on after a fault, so a new one is led into the containers that are open. */
static void
start_lexer (Parser *self)
{
  static const yajl_callbacks callbacks = {
    .yajl_null = add_null,
    .yajl_boolean = add_boolean,
    .yajl_number = add_number,
    .yajl_string = add_string,
    .yajl_start_map = open_object,
    .yajl_map_key = add_string,
    .yajl_end_map = close_container,
    .yajl_start_array = open_array,
    .yajl_end_array = close_container,
  };

  g_clear_pointer (&self->lexer, yajl_free);
  self->lexer = yajl_alloc (&callbacks, NULL, self);
  yajl_config (self->lexer, yajl_allow_comments, 1);
  yajl_config (self->lexer, yajl_dont_validate_strings, 1);
  self->is_replaying = TRUE;
  for (gsize i = 0; i < self->containers.length; i++)
    {
      const char *start =
          ITEMS (self->containers, Container)[i].type == STK_JSON_OBJECT ? "{\"\":" : "[";

      yajl_parse (self->lexer, (const guchar *) start,
                  i + 1 < self->containers.length ? strlen (start) : 1);
    }
  self->is_replaying = FALSE;
}

/* Whether a fault at @c can only be a comma before it, as writers of events often leave one. */
static gboolean
follows_last_comma (const Parser *self, char c)
{
  const Container *top = ITEMS (self->containers, Container);

  if (self->error != NULL || self->containers.length == 0
      || !stk_input_may_continue (self->input, 0))
    return FALSE;
  top += self->containers.length - 1;
  if (top->type == STK_JSON_OBJECT)
    return c == '}' && (self->values.length - top->first) % 2 == 0;
  return c == ']';
}

static gboolean
parse (Parser *self, StkImport *import, GError **error)
{
  gsize n_stalled = 0; /* bytes since the last token */
  const guint8 *bytes;
  gsize size;

  /* The lexer starts an unfinished token again with each piece, so pieces grow with the token. */
  while (bytes = stk_input_peek (import->input, n_stalled + 1, &size), size > 0)
    {
      guint64 n_tokens = self->n_tokens;

      size = MIN (size, n_stalled + PIECE_SIZE);
      if (!stk_import_may_continue (import, 0))
        return FALSE;
      if (yajl_parse (self->lexer, bytes, size) != yajl_status_ok)
        {
          size = MIN (yajl_get_bytes_consumed (self->lexer), size);
          if (size == 0 || !follows_last_comma (self, (char) bytes[size - 1])
              || !stk_import_may_continue (import, self->containers.length * 64))
            return explain_fault (self, stk_input_get_offset (import->input) + size, error);
          start_lexer (self);
          if (yajl_parse (self->lexer, bytes + size - 1, 1) != yajl_status_ok)
            return explain_fault (self, stk_input_get_offset (import->input) + size, error);
        }
      stk_import_may_continue (import, size);
      stk_input_skip (import->input, size);
      n_stalled = self->n_tokens == n_tokens ? n_stalled + size : 0;
      if (n_stalled > STK_LIMIT_LINE_BYTES)
        {
          g_set_error (error, STK_ERROR, STK_ERROR_LIMIT,
                       _ ("A string in it is longer than the limit of %u MiB"),
                       STK_LIMIT_LINE_BYTES >> 20);
          return FALSE;
        }
    }

  if (self->is_complete || is_in_root_array (self))
    return TRUE;
  if (!self->reading->may_be_cut)
    return stk_fail_cut_short (error, stk_input_get_offset (import->input));
  stk_import_mark_truncated (import, stk_input_get_offset (import->input));
  return TRUE;
}

gboolean
stk_json_read (StkImport *import,
               const StkJsonReading *reading,
               StkArena *arena,
               StkJson *root,
               GError **error)
{
  static const StkJsonReading whole_tree;
  Parser self = { import->input, reading != NULL ? reading : &whole_tree, arena };
  gboolean is_read;

  start_lexer (&self);
  is_read = parse (&self, import, error);
  yajl_free (self.lexer);
  g_free (self.containers.items);
  g_free (self.values.items);
  g_free (self.numbers.items);
  *root = self.root;
  return is_read;
}

const char *
stk_json_get_member (StkJson object, guint32 index, StkJson *value)
{
  if (object.type != STK_JSON_OBJECT || index >= object.length)
    return NULL;
  *value = object.items[2 * (gsize) index + 1];
  return object.items[2 * (gsize) index].text;
}

static StkJson
find_among_sorted (StkJson object, const char *key)
{
  gsize low = 0, high = object.length;

  while (low < high)
    {
      gsize middle = low + (high - low) / 2;

      if (strcmp (object.items[2 * middle].text, key) < 0)
        low = middle + 1;
      else
        high = middle;
    }
  return low < object.length && g_str_equal (object.items[2 * low].text, key)
             ? object.items[2 * low + 1]
             : (StkJson){ 0 };
}

StkJson
stk_json_get (StkJson object, const char *key)
{
  const char *known;
  StkJson value;

  if (G_UNLIKELY (object.length > MAX_UNSORTED_MEMBERS) && object.type == STK_JSON_OBJECT)
    return find_among_sorted (object, key);
  for (guint32 i = 0; (known = stk_json_get_member (object, i, &value)) != NULL; i++)
    if (*known == *key && strcmp (known, key) == 0)
      return value;
  return (StkJson){ 0 };
}

gboolean
stk_json_parse_number (StkJson self, double *value)
{
  double number = stk_json_number (self, NAN);

  if (self.type == STK_JSON_STRING
      && !stk_str_parse_real (stk_str_strip (stk_str_of (self.text)), &number))
    return FALSE;
  if (isfinite (number))
    *value = number;
  return isfinite (number);
}

void
stk_json_report_bad_number (StkBuilder *builder)
{
  stk_builder_add_notice (builder, "bad-numbers",
                          _ ("Some times or values in the file are not numbers, and count for "
                             "nothing."),
                          _ ("Report it to the makers of the program that wrote the file."));
}

StkStringId
stk_json_describe (StkJson object, const char *hidden_key, StkBuilder *builder)
{
  g_autoptr (GString) text = NULL;
  char number[G_ASCII_DTOSTR_BUF_SIZE];
  const char *key;
  StkJson value;

  for (guint32 i = 0; (key = stk_json_get_member (object, i, &value)) != NULL; i++)
    {
      if ((value.type != STK_JSON_STRING && value.type != STK_JSON_NUMBER)
          || g_strcmp0 (key, hidden_key) == 0
          || (text != NULL ? text->len : 0) + value.length > MAX_DESCRIPTION_BYTES)
        continue;
      text = text == NULL ? g_string_new (NULL) : g_string_append (text, ", ");
      g_string_append (text, key);
      g_string_append_c (text, '=');
      g_string_append (text, value.type == STK_JSON_STRING
                                 ? value.text
                                 : g_ascii_formatd (number, sizeof number, "%.15g", value.number));
    }
  return text != NULL ? stk_builder_intern_len (builder, text->str, text->len) : 0;
}
