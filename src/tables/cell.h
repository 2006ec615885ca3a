/* A script wants 412000000 where a person wants "412 ms" with a bar, and a table must sort by the
 * first and show the second.
 *
 * So a cell holds a value with its meaning, and no layout. The terminal, JSON, CSV and the window
 * each render it in their own way.
 */
#pragma once

#include "analysis/metrics/metric.h"

typedef enum
{
  STK_CELL_TEXT,
  STK_CELL_FUNCTION,
  /* The kinds from here on sort by their value. */
  STK_CELL_ID,   /* a number that is a name, such as a pid */
  STK_CELL_TIME, /* a moment */
  STK_CELL_VALUE,
  STK_CELL_PART,   /* a value that is part of a whole, where there is little room */
  STK_CELL_SHARE,  /* the same with its percentage */
  STK_CELL_CHANGE, /* a signed value, which is bad if it is positive */
  STK_CELL_STATES, /* data: the gint64 nanoseconds in each StkThreadState */
  STK_CELL_READING,
  /* These are only for scripts. */
  STK_CELL_BOOLEAN,
  STK_CELL_STACK,
  STK_CELL_HISTOGRAM, /* data: a StkHistogram */
  STK_CELL_TABLE,     /* data: a GArray of rows, of the column's nested table */
} StkCellKind;

typedef struct
{
  StkCellKind kind;
  const char *text;
  char *owned_text; /* stands in for the text, or for a number's own wording */
  const StkProfile *profile;
  StkFunctionId function;
  gint64 value; /* also a boolean, or a StkStackId */
  gint64 whole;
  double reading;
  StkUnit unit;
  gconstpointer data;
  guint8 estimated;
  guint8 inlined;
  guint8 dimmed;
  guint8 emphasized;
  guint8 absent; /* it does not apply to this row, and JSON leaves its member out */
} StkCell;

void stk_cell_clear (StkCell *self);
gboolean stk_cell_kind_is_numeric (StkCellKind kind);

/* The text of a text or a function. */
const char *stk_cell_peek_text (const StkCell *self);
/* For people. An amount of nothing is empty. */
char *stk_cell_to_string (const StkCell *self);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (StkCell, stk_cell_clear)
