/* What a table's cell holds, and the widget that draws it.
 *
 * One description serves drawing, sorting, tooltips, copying and screen readers.
 */
#pragma once

#include "analysis/metrics/metric.h"
#include "app/compat.h"

typedef enum
{
  STK_CELL_TEXT,
  STK_CELL_FUNCTION, /* with its colour */
  STK_CELL_ID,       /* a number that is a name, such as a pid */
  STK_CELL_TIME,     /* a moment */
  STK_CELL_VALUE,
  STK_CELL_SHARE,  /* a value, with its part of a whole as a percentage and a bar */
  STK_CELL_CHANGE, /* a signed value, with a red or blue bar */
  STK_CELL_STATES, /* a bar of parts, one for each StkThreadState; sorted by the value */
} StkCellKind;

typedef enum
{
  STK_EXPANDER_NONE,
  STK_EXPANDER_LEAF,
  STK_EXPANDER_CLOSED,
  STK_EXPANDER_OPEN,
} StkExpander;

/* A series that has no colour of its own. */
#define STK_SERIES_OTHER 0xff

typedef struct
{
  StkCellKind kind;
  const char *text;
  char *owned_text; /* stands in for the text */
  const char *note; /* dimmed, after the text */
  char *owned_note;

  const StkProfile *profile;
  StkFunctionId function;

  gint64 value;
  gint64 whole;
  StkUnit unit;
  const gint64 *parts;

  guint indent;
  StkExpander expander;
  guint8 series; /* 1 + the index of a colour to show before the text, or 0 */
  guint8 estimated;
  guint8 inlined;
  guint8 dimmed;
  guint8 found; /* by the search */
} StkCell;

/* Its module is the note. */
void stk_cell_set_function (StkCell *self, const StkProfile *profile, StkFunctionId function);
void stk_cell_set_value (StkCell *self, StkUnit unit, gint64 value, gint64 whole);
void stk_cell_set_amount (StkCell *self, const StkMetric *metric, gint64 value, gint64 whole);
void stk_cell_clear (StkCell *self);
/* Whether cells of this kind sort by their value. */
gboolean stk_cell_kind_is_numeric (StkCellKind kind);
/* Of a text or a function. */
const char *stk_cell_peek_text (const StkCell *self);
char *stk_cell_to_string (const StkCell *self);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (StkCell, stk_cell_clear)

#define STK_CELL_INDENT_WIDTH 12

#define STK_TYPE_CELL_VIEW (stk_cell_view_get_type ())
G_DECLARE_FINAL_TYPE (StkCellView, stk_cell_view, STK, CELL_VIEW, GtkWidget)

/* Takes what @cell owns. What it borrows must last until the next call. */
void stk_cell_view_show (StkCellView *self, StkCell *cell);
gboolean stk_cell_view_has_expander_at (StkCellView *self, double x);
