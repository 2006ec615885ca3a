/* Reads JSON as it streams in, without ever holding its text.
 *
 * A reader names the arrays that it can take an element at a time. The rest, whose keys may come in
 * any order, is kept as a compact tree in which a column of numbers costs eight bytes a row.
 *
 * Asking a value for what it lacks gives STK_JSON_NONE, so lookups can be chained.
 */
#pragma once

#include "base/arena.h"
#include "formats/io/import.h"

typedef enum
{
  STK_JSON_NONE,   /* missing, or null */
  STK_JSON_NUMBER, /* also true and false */
  STK_JSON_STRING,
  STK_JSON_OBJECT,
  STK_JSON_ARRAY,
  STK_JSON_NUMBERS, /* an array of only numbers and nulls */
} StkJsonType;

typedef struct _StkJson StkJson;
struct _StkJson
{
  StkJsonType type;
  guint32 length;
  union
  {
    double number;
    const char *text;
    const StkJson *items; /* of an object, keys and values in turn */
    const double *numbers;
  };
};

typedef struct
{
  const char *path; /* of the elements: "profiles[].events[]" */
  /* The element lasts only for the call, and the tree keeps an empty array. */
  gboolean (*take) (gpointer data, StkJson element, GError **error);
} StkJsonStream;

typedef struct
{
  const StkJsonStream *streams; /* ends with a NULL path; may be NULL */
  gpointer data;
  /* What the streams took is of use even if the text is cut short. The root is then none. An array
   * at the root counts as whole without its closing bracket.
   */
  gboolean may_be_cut;
  /* May put another value in the place of each object, once that is whole. */
  gboolean (*replace) (gpointer data, StkJson *object, GError **error);
} StkJsonReading;

/* @reading may be NULL. The tree lives in @arena. */
gboolean stk_json_read (StkImport *import,
                        const StkJsonReading *reading,
                        StkArena *arena,
                        StkJson *root,
                        GError **error);

StkJson stk_json_get (StkJson object, const char *key);
/* The key of an object's member, and its value. Those of a large object are sorted by key. */
const char *stk_json_get_member (StkJson object, guint32 index, StkJson *value);

static inline gboolean
stk_json_exists (StkJson self)
{
  return self.type != STK_JSON_NONE;
}

static inline StkJson
stk_json_or (StkJson self, StkJson fallback)
{
  return stk_json_exists (self) ? self : fallback;
}

/* The elements of an array. */
static inline guint32
stk_json_count (StkJson self)
{
  return self.type >= STK_JSON_ARRAY ? self.length : 0;
}

static inline StkJson
stk_json_at (StkJson array, gint64 index)
{
  if (index < 0 || index >= stk_json_count (array))
    return (StkJson){ 0 };
  if (array.type == STK_JSON_ARRAY)
    return array.items[index];
  if (__builtin_isnan (array.numbers[index]))
    return (StkJson){ 0 };
  return (StkJson){ STK_JSON_NUMBER, .number = array.numbers[index] };
}

static inline double
stk_json_number (StkJson self, double fallback)
{
  return self.type == STK_JSON_NUMBER ? self.number : fallback;
}

static inline gint64
stk_json_integer (StkJson self, gint64 fallback)
{
  return self.type == STK_JSON_NUMBER && __builtin_fabs (self.number) < 0x1p63
             ? (gint64) self.number
             : fallback;
}

/* Reads a finite number, which some writers quote. */
gboolean stk_json_parse_number (StkJson self, double *value);
void stk_json_report_bad_number (StkBuilder *builder);

/* A time or a weight: @fallback if there is none, and 0 with a notice if it is no number. */
static inline double
stk_json_amount (StkJson self, double fallback, StkBuilder *builder)
{
  double value = 0;

  if (G_LIKELY (self.type == STK_JSON_NUMBER && __builtin_isfinite (self.number)))
    return self.number;
  if (!stk_json_exists (self))
    return fallback;
  if (!stk_json_parse_number (self, &value))
    stk_json_report_bad_number (builder);
  return value;
}

/* The element of @array whose index @index holds. */
static inline StkJson
stk_json_follow (StkJson array, StkJson index)
{
  return stk_json_at (array, stk_json_integer (index, -1));
}

/* Empty for anything but a string. */
static inline const char *
stk_json_text (StkJson self)
{
  return self.type == STK_JSON_STRING ? self.text : "";
}

static inline gboolean
stk_json_is (StkJson self, const char *text)
{
  return strcmp (stk_json_text (self), text) == 0;
}

static inline StkStringId
stk_json_intern (StkJson self, StkBuilder *builder)
{
  return self.type == STK_JSON_STRING ? stk_builder_intern_len (builder, self.text, self.length)
                                      : 0;
}

/* The strings and numbers in an object as "key=value, key=value", leaving out @hidden_key. */
StkStringId stk_json_describe (StkJson object, const char *hidden_key, StkBuilder *builder);
