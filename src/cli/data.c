#include "config.h"

#include <glib/gi18n.h>
#include <math.h>
#include <stdio.h>
#include <yajl/yajl_gen.h>

#include "analysis/query/names.h"
#include "analysis/query/stack-list.h"
#include "cli/cli.h"
#include "cli/data.h"

struct _StkData
{
  yajl_gen json; /* NULL for CSV */
  guint lists;   /* a bit for each open level, the innermost lowest, which is set for a list */
  gboolean has_members;
  const StkSelection *selection;
};

gboolean
stk_output_format_parse (const char *name, StkOutputFormat *format, GError **error)
{
  static const char *const names[] = { "text", "json", "csv", NULL };
  int index = name != NULL ? stk_cli_choose (_ ("format"), name, names, error) : STK_OUTPUT_TEXT;

  *format = MAX (index, 0);
  return index >= 0;
}

static void
write_output (void *stream, const char *text, size_t length)
{
  fwrite (text, 1, length, stream);
}

StkData *
stk_data_new (StkOutputFormat format)
{
  StkData *self = format != STK_OUTPUT_TEXT ? g_new0 (StkData, 1) : NULL;

  if (format == STK_OUTPUT_JSON)
    {
      self->json = yajl_gen_alloc (NULL);
      yajl_gen_config (self->json, yajl_gen_print_callback, write_output, stdout);
      yajl_gen_config (self->json, yajl_gen_beautify, 1);
      yajl_gen_config (self->json, yajl_gen_indent_string, "  ");
    }
  return self;
}

void
stk_data_free (StkData *self)
{
  if (self->has_members)
    yajl_gen_map_close (self->json);
  g_clear_pointer (&self->json, yajl_gen_free);
  g_free (self);
}

static void
write_string (StkData *self, const char *text)
{
  yajl_gen_string (self->json, (const unsigned char *) text, strlen (text));
}

/* Writes what comes before a value, and returns whether the value is wanted. */
static gboolean
begin_member (StkData *self, const char *key)
{
  g_return_val_if_fail ((key == NULL) == (self->lists & 1), FALSE);

  if (self->json == NULL)
    return FALSE;
  if (!self->has_members)
    yajl_gen_map_open (self->json);
  self->has_members = TRUE;
  if (key != NULL)
    write_string (self, key);
  return TRUE;
}

void
stk_data_begin_list (StkData *self, const char *key)
{
  if (begin_member (self, key))
    yajl_gen_array_open (self->json);
  self->lists = self->lists << 1 | 1;
}

void
stk_data_begin_object (StkData *self, const char *key)
{
  if (begin_member (self, key))
    yajl_gen_map_open (self->json);
  self->lists <<= 1;
}

void
stk_data_end (StkData *self)
{
  if (self->json != NULL)
    (self->lists & 1 ? yajl_gen_array_close : yajl_gen_map_close) (self->json);
  self->lists >>= 1;
}

void
stk_data_add_text (StkData *self, const char *key, const char *text)
{
  if (!begin_member (self, key))
    return;
  if (text != NULL)
    write_string (self, text);
  else
    yajl_gen_null (self->json);
}

void
stk_data_add_integer (StkData *self, const char *key, gint64 value)
{
  if (begin_member (self, key))
    yajl_gen_integer (self->json, value);
}

void
stk_data_add_boolean (StkData *self, const char *key, gboolean value)
{
  if (begin_member (self, key))
    yajl_gen_bool (self->json, value);
}

/* YAJL's own call would use the locale's decimal mark. */
static void
add_real (StkData *self, const char *key, double value)
{
  char digits[G_ASCII_DTOSTR_BUF_SIZE];

  g_ascii_formatd (digits, sizeof digits, "%.15g", value);
  if (!isfinite (value))
    stk_data_add_text (self, key, NULL);
  else if (begin_member (self, key))
    yajl_gen_number (self->json, digits, strlen (digits));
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

void
stk_data_set_selection (StkData *self, const StkSelection *selection)
{
  self->selection = selection;
}

/* From the root. Free only the array. */
static const char **
list_stack_names (const StkData *self, const StkCell *cell)
{
  g_autoptr (GArray) functions =
      stk_stack_list_functions (cell->profile, self->selection, cell->value);
  const char **names = g_new0 (const char *, functions->len + 1);

  for (guint i = 0; i < functions->len; i++)
    names[i] =
        stk_function_get_plain_name (cell->profile, g_array_index (functions, StkFunctionId, i));
  return names;
}

static void
add_cell (StkData *self, const StkTableRows *rows, guint index, const StkColumnSpec *column)
{
  g_auto (StkCell) cell = stk_table_get_cell (rows, index, column);
  g_autofree const char **names = NULL;

  if (cell.absent)
    return;

  switch (cell.kind)
    {
    case STK_CELL_TEXT:
      stk_data_add_text (self, column->name, stk_cell_peek_text (&cell));
      break;
    case STK_CELL_FUNCTION:
      stk_data_add_text (self, column->name,
                         cell.text == NULL && cell.owned_text == NULL
                             ? stk_function_get_plain_name (cell.profile, cell.function)
                             : stk_cell_peek_text (&cell));
      break;
    case STK_CELL_READING:
      add_real (self, column->name, cell.reading);
      break;
    case STK_CELL_BOOLEAN:
      stk_data_add_boolean (self, column->name, cell.value != 0);
      break;
    case STK_CELL_STATES:
      stk_data_begin_object (self, column->name);
      for (StkThreadState state = 0; state < STK_N_STATES; state++)
        stk_data_add_integer (self, stk_state_get_name (state),
                              ((const gint64 *) cell.data)[state]);
      stk_data_end (self);
      break;
    case STK_CELL_STACK:
      names = list_stack_names (self, &cell);
      stk_data_begin_list (self, column->name);
      for (const char **name = names; *name != NULL; name++)
        stk_data_add_text (self, NULL, *name);
      stk_data_end (self);
      break;
    case STK_CELL_HISTOGRAM:
      stk_data_add_histogram (self, column->name, cell.data);
      break;
    case STK_CELL_TABLE:
      stk_data_add_table (self, column->name,
                          (StkTableRows){ STK_ROWS_OF (column->nested, (GArray *) cell.data),
                                          rows->profile, rows->metric });
      break;
    default:
      stk_data_add_integer (self, column->name, cell.value);
    }
}

void
stk_data_add_cells (StkData *self, StkTableRows rows, guint index, const char *names)
{
  const StkLayout layout = stk_layout_parse (rows.spec, names);

  g_return_if_fail (index < rows.n_rows);

  for (guint i = 0; i < layout.n_columns; i++)
    add_cell (self, &rows, index, layout.columns[i]);
}

void
stk_data_add_table (StkData *self, const char *key, StkTableRows rows)
{
  stk_data_begin_list (self, key);
  for (guint i = 0; i < rows.n_rows && self->json != NULL; i++)
    {
      stk_data_begin_object (self, NULL);
      for (const StkColumnSpec *column = rows.spec->columns; column->name != NULL; column++)
        if (!(column->flags & STK_COLUMN_FOR_PEOPLE))
          add_cell (self, &rows, i, column);
      stk_data_end (self);
    }
  stk_data_end (self);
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

static void
write_csv_cell (const StkData *self, const StkCell *cell)
{
  if (cell->kind == STK_CELL_STACK)
    {
      g_autofree const char **names = list_stack_names (self, cell);
      g_autofree char *joined = g_strjoinv (";", (char **) names);

      write_csv_text (joined);
    }
  else if (cell->kind == STK_CELL_BOOLEAN)
    fputs (cell->value != 0 ? "true" : "false", stdout);
  else if (stk_cell_kind_is_numeric (cell->kind))
    printf ("%" G_GINT64_FORMAT, cell->value);
  else
    write_csv_text (stk_cell_peek_text (cell));
}

void
stk_data_add_main_table (StkData *self, const char *key, StkTableRows rows)
{
  StkLayout layout;

  g_return_if_fail (rows.spec->csv != NULL);

  if (self->json != NULL)
    {
      stk_data_add_table (self, key, rows);
      return;
    }

  layout = stk_layout_parse (rows.spec, rows.spec->csv);
  puts (rows.spec->csv);
  for (guint row = 0; row < rows.n_rows; row++)
    for (guint i = 0; i < layout.n_columns; i++)
      {
        g_auto (StkCell) cell = stk_table_get_cell (&rows, row, layout.columns[i]);

        write_csv_cell (self, &cell);
        putchar (i + 1 < layout.n_columns ? ',' : '\n');
      }
}
