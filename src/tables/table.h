/* The same rows are shown as text, as JSON, as CSV and in the window. If each of those laid them
 * out by itself, their names, units and rules would drift apart.
 *
 * So a table is described once: a list of named columns, each of which knows how to get its cell
 * from a row. Whoever shows a table picks columns by their names. tables.h lists the tables.
 */
#pragma once

#include "tables/cell.h"

#define STK_MAX_COLUMNS 16

typedef struct _StkTableSpec StkTableSpec;

/* The rows of one result. It borrows all that it points to. */
typedef struct
{
  const StkTableSpec *spec;
  gconstpointer elements;
  guint n_rows;
  guint element_size;
  GArray *array; /* that holds the elements, if one does */

  const StkProfile *profile;
  const StkMetric *metric; /* if the values are a metric's */
  gconstpointer source;    /* the result that the rows are part of, for the table's own use */
  gint64 whole;            /* of parts and shares; or else */
  gconstpointer totals;    /* a row that has each column's whole */
  gboolean estimated;
} StkTableRows;

/* Initializes the first fields of a StkTableRows. */
#define STK_ROWS_OF(table, rows)                                                                   \
  .spec = (table), .elements = (rows)->data, .n_rows = (rows)->len,                                \
  .element_size = g_array_get_element_size (rows), .array = (rows)

/* @field is the row plus the column's offset. @cell comes with all that the column itself says. It
 * may run in any thread.
 */
typedef void (*StkFillFunc) (const StkTableRows *rows, gconstpointer field, StkCell *cell);

typedef enum
{
  STK_COLUMN_FOR_PEOPLE = 1 << 0, /* JSON leaves it out */
  STK_COLUMN_DIMMED = 1 << 1,
  STK_COLUMN_OF_METRIC = 1 << 2, /* it has the metric's unit, and without a title also that */
  STK_COLUMN_EXACT = 1 << 3,     /* even where the rows are estimates */
} StkColumnFlags;

typedef struct
{
  const char *name;  /* also that of its JSON member and CSV column, so it is a promise */
  const char *title; /* to be translated; NULL if it is only for scripts */
  StkCellKind kind;
  gsize offset;
  StkFillFunc fill; /* NULL if the field is the gint64 value */
  StkUnit unit;
  StkColumnFlags flags;
  gboolean (*is_telling) (const StkTableRows *rows); /* to people; NULL if it always is */
  const StkTableSpec *nested;
} StkColumnSpec;

struct _StkTableSpec
{
  const StkColumnSpec *columns; /* the last has no name */
  const char *shown;            /* the layout for people, unless they are shown another */
  const char *csv;              /* the layout of CSV */
  /* The row that an element stands for, if it is an index or a pointer. */
  gconstpointer (*resolve) (const StkTableRows *rows, gconstpointer element);
};

/* A choice of columns, written as "self,total,function+module". A column after a plus is a note on
 * the one before it.
 */
typedef struct
{
  guint n_columns;
  const StkColumnSpec *columns[STK_MAX_COLUMNS];
  const StkColumnSpec *notes[STK_MAX_COLUMNS];
} StkLayout;

/* NULL @names means the table's own layout for people. A wrong name is a programmer's error. */
StkLayout stk_layout_parse (const StkTableSpec *spec, const char *names);

/* Translated; empty if there is none. @rows may be NULL. */
const char *stk_column_get_title (const StkColumnSpec *column, const StkTableRows *rows);
gboolean stk_column_is_telling (const StkColumnSpec *column, const StkTableRows *rows);

static inline gconstpointer
stk_table_get_element (const StkTableRows *rows, guint index)
{
  return (const guint8 *) rows->elements + (gsize) index * rows->element_size;
}

/* Clear the cell after use. */
StkCell stk_table_get_cell (const StkTableRows *rows, guint index, const StkColumnSpec *column);
/* The rows from @first up to @end. */
StkTableRows stk_table_slice (StkTableRows rows, guint first, guint end);

/* Fill functions for the fields that many tables have. */

void stk_fill_uint32 (const StkTableRows *rows, gconstpointer field, StkCell *cell);
void stk_fill_text (const StkTableRows *rows, gconstpointer field, StkCell *cell);
/* Of a StkStringId. */
void stk_fill_string (const StkTableRows *rows, gconstpointer field, StkCell *cell);
/* The field's address, or the pointer in it, becomes the cell's data. */
void stk_fill_address (const StkTableRows *rows, gconstpointer field, StkCell *cell);
void stk_fill_pointer (const StkTableRows *rows, gconstpointer field, StkCell *cell);
/* Of a StkFunctionId. */
void stk_fill_function (const StkTableRows *rows, gconstpointer field, StkCell *cell);
void stk_fill_module (const StkTableRows *rows, gconstpointer field, StkCell *cell);
/* Of a StkLocationId. */
void stk_fill_file (const StkTableRows *rows, gconstpointer field, StkCell *cell);
void stk_fill_line (const StkTableRows *rows, gconstpointer field, StkCell *cell);
/* Of a StkThreadId; the last is "worker (1234)". */
void stk_fill_pid (const StkTableRows *rows, gconstpointer field, StkCell *cell);
void stk_fill_tid (const StkTableRows *rows, gconstpointer field, StkCell *cell);
void stk_fill_thread_name (const StkTableRows *rows, gconstpointer field, StkCell *cell);
void stk_fill_thread (const StkTableRows *rows, gconstpointer field, StkCell *cell);

/* "server.c:42", or where the line is not known the name of @function's module. */
void stk_cell_set_place (StkCell *cell, StkFunctionId function, StkLocationId location);

/* The columns "function" and "module", of the StkFunctionId at @offset. */
#define STK_FUNCTION_COLUMNS(offset)                                                               \
  { "function", N_ ("Function"), STK_CELL_FUNCTION, (offset), stk_fill_function },                 \
  {                                                                                                \
    "module", N_ ("Module"), STK_CELL_TEXT, (offset), stk_fill_module, .flags = STK_COLUMN_DIMMED  \
  }
