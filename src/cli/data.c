#include "config.h"

#include <glib/gi18n.h>
#include <math.h>
#include <stdio.h>

#include "analysis/query/names.h"
#include "cli/cli.h"
#include "cli/data.h"

#define MAX_DEPTH 8

/* In JSON, the members of the result and the rows of its lists each get a line. */
enum
{
  DEPTH_RESULT,
  DEPTH_TABLE,
  DEPTH_ROW,
  DEPTH_CELL,
};

typedef struct
{
  gboolean is_list;
  guint n_members;
} Level;

struct _StkData
{
  gboolean is_csv;
  Level levels[MAX_DEPTH];
  guint depth;

  const char *header;    /* while in the table */
  const char *next_keys; /* the rest of the header */
  GString *cell;         /* while in a list that is a column */
};

gboolean
stk_output_format_parse (const char *name, StkOutputFormat *format, GError **error)
{
  static const char *const names[] = { "text", "json", "csv", NULL };
  int index = name != NULL ? stk_cli_choose (_ ("format"), name, names, error) : STK_OUTPUT_TEXT;

  *format = MAX (index, 0);
  return index >= 0;
}

StkData *
stk_data_new (StkOutputFormat format)
{
  StkData *self;

  if (format == STK_OUTPUT_TEXT)
    return NULL;
  self = g_new0 (StkData, 1);
  self->is_csv = format == STK_OUTPUT_CSV;
  return self;
}

void
stk_data_free (StkData *self)
{
  if (!self->is_csv && self->levels[DEPTH_RESULT].n_members > 0)
    fputs ("\n}\n", stdout);
  g_free (self);
}

static void
write_json_text (const char *text)
{
  putchar ('"');
  while (*text != '\0')
    {
      gsize length = strcspn (text, "\"\\");

      fwrite (text, 1, length, stdout);
      text += length;
      if (*text != '\0')
        printf ("\\%c", *text++);
    }
  putchar ('"');
}

static gboolean
is_formula (const char *text)
{
  char first = text[strspn (text, " \"")];

  return first != '\0' && strchr ("=+-@", first) != NULL;
}

static void
write_csv_text (const char *text)
{
  gboolean needs_quotes = strpbrk (text, ",\"") != NULL;

  if (needs_quotes)
    putchar ('"');
  for (const char *c = text; *c != '\0'; c++)
    {
      /* A spreadsheet would run it. In many countries, one also starts a cell at a semicolon. */
      if ((c == text || c[-1] == ';') && is_formula (c))
        putchar ('\'');
      if (*c == '"')
        putchar ('"');
      putchar (*c);
    }
  if (needs_quotes)
    putchar ('"');
}

static gboolean
begin_csv_cell (StkData *self, const char *key)
{
  gsize length;

  if (self->header == NULL || self->depth != DEPTH_ROW)
    return FALSE;

  length = strcspn (self->next_keys, ",");
  if (strlen (key) != length || strncmp (self->next_keys, key, length) != 0)
    return FALSE;
  if (self->next_keys != self->header)
    putchar (',');
  self->next_keys += length + (self->next_keys[length] == ',');
  return TRUE;
}

/* Writes what comes before a value, and returns whether the value is wanted. */
static gboolean
begin_member (StkData *self, const char *key)
{
  Level *level = &self->levels[self->depth];
  gboolean is_first = level->n_members++ == 0;

  if (self->is_csv)
    return begin_csv_cell (self, key);

  if (self->depth == DEPTH_RESULT)
    fputs (is_first ? "{\n  " : ",\n  ", stdout);
  else if (self->depth == DEPTH_TABLE && level->is_list)
    fputs (is_first ? "\n    " : ",\n    ", stdout);
  else if (!is_first)
    fputs (", ", stdout);
  if (key != NULL)
    printf ("\"%s\": ", key);
  return TRUE;
}

static void
begin_level (StkData *self, const char *key, gboolean is_list)
{
  gboolean is_wanted = begin_member (self, key);

  g_assert (self->depth + 1 < MAX_DEPTH);

  self->levels[++self->depth] = (Level){ is_list };
  if (!self->is_csv)
    putchar (is_list ? '[' : '{');
  else if (is_wanted)
    self->cell = g_string_new (NULL);
  else if (self->depth == DEPTH_ROW)
    self->next_keys = self->header;
}

void
stk_data_begin_table (StkData *self, const char *key, const char *header)
{
  begin_level (self, key, TRUE);
  if (self->is_csv)
    puts (self->header = header);
}

void
stk_data_begin_list (StkData *self, const char *key)
{
  begin_level (self, key, TRUE);
}

void
stk_data_begin_object (StkData *self, const char *key)
{
  begin_level (self, key, FALSE);
}

void
stk_data_end (StkData *self)
{
  const Level *level = &self->levels[self->depth];

  if (!self->is_csv)
    {
      if (self->depth == DEPTH_TABLE && level->is_list && level->n_members > 0)
        fputs ("\n  ", stdout);
      putchar (level->is_list ? ']' : '}');
    }
  else if (self->depth == DEPTH_CELL && self->cell != NULL)
    {
      write_csv_text (self->cell->str);
      g_string_free (g_steal_pointer (&self->cell), TRUE);
    }
  else if (self->depth == DEPTH_ROW && self->header != NULL)
    {
      g_assert (*self->next_keys == '\0');
      putchar ('\n');
    }
  else if (self->depth == DEPTH_TABLE)
    self->header = NULL;
  self->depth--;
}

void
stk_data_add_text (StkData *self, const char *key, const char *text)
{
  if (self->cell != NULL)
    g_string_append_printf (self->cell, "%s%s", self->cell->len > 0 ? ";" : "", text);
  if (!begin_member (self, key))
    return;

  if (self->is_csv)
    write_csv_text (text != NULL ? text : "");
  else if (text != NULL)
    write_json_text (text);
  else
    fputs ("null", stdout);
}

void
stk_data_add_integer (StkData *self, const char *key, gint64 value)
{
  if (begin_member (self, key))
    printf ("%" G_GINT64_FORMAT, value);
}

void
stk_data_add_real (StkData *self, const char *key, double value)
{
  char digits[G_ASCII_DTOSTR_BUF_SIZE];

  if (!isfinite (value))
    stk_data_add_text (self, key, NULL);
  else if (begin_member (self, key))
    fputs (g_ascii_formatd (digits, sizeof digits, "%.15g", value), stdout);
}

void
stk_data_add_boolean (StkData *self, const char *key, gboolean value)
{
  if (begin_member (self, key))
    fputs (value ? "true" : "false", stdout);
}

void
stk_data_add_function (StkData *self, const StkProfile *profile, StkFunctionId function)
{
  stk_data_add_text (self, "function", stk_function_get_name (profile, function));
  stk_data_add_text (self, "module", stk_profile_get_module_name (profile, function));
}

void
stk_data_add_stack (StkData *self, const char *key, const StkProfile *profile, StkStackId stack)
{
  g_autoptr (GArray) functions = stk_stack_get_functions (profile, stack);

  stk_data_begin_list (self, key);
  for (guint i = 0; i < functions->len; i++)
    stk_data_add_text (
        self, NULL, stk_function_get_name (profile, g_array_index (functions, StkFunctionId, i)));
  stk_data_end (self);
}

void
stk_data_add_location (StkData *self, const StkProfile *profile, StkLocationId location)
{
  stk_data_add_text (self, "file", profile->strings[profile->locations[location].file]);
  stk_data_add_integer (self, "line", profile->locations[location].line);
}

void
stk_data_add_histogram (StkData *self, const char *key, const StkHistogram *histogram)
{
  stk_data_begin_list (self, key);
  for (guint bucket = 0; bucket < STK_HISTOGRAM_BUCKETS; bucket++)
    if (histogram->counts[bucket] != 0)
      {
        stk_data_begin_object (self, NULL);
        stk_data_add_integer (self, "up_to", stk_histogram_get_limit (bucket));
        stk_data_add_integer (self, "count", histogram->counts[bucket]);
        stk_data_end (self);
      }
  stk_data_end (self);
}
