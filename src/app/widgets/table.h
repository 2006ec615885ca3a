/* A table may have a million rows, which change ten times a second during a recording.
 *
 * This is a column view over StkTableRows in which only the rows in sight get widgets. It sorts in
 * a worker, and keeps its selected row and scrolled position when new rows come.
 *
 * Signals, each with the row's element as a pointer:
 *   "row-chosen"     the user has selected it
 *   "row-activated"  by Enter or a double click
 *   "row-toggled"    its expander was clicked
 * and "shown", whenever the rows or the selected row have changed.
 */
#pragma once

#include "app/model/query.h"
#include "app/widgets/cell.h"
#include "tables/tables.h"

typedef struct
{
  const char *name; /* to be translated */
  const char *empty_text;
  const StkTableSpec *table;
  const char *layout; /* NULL for the table's own */
  /* Adds to a cell what only this view knows; may be NULL. */
  void (*decorate) (const StkAnswer *answer, gconstpointer row, StkCellContent *content);
  /* What makes a row the same one in a later answer; NULL if that is its index. */
  guint64 (*identify) (gconstpointer row);

  gboolean fixed_order;
  gboolean copies_as_stack;  /* its rows together are a stack */
  gboolean selects_first;    /* it always has a selected row */
  gboolean has_functions;    /* choosing a row chooses the function in its first such cell */
  gboolean chooses_on_click; /* or on Enter, but not as the keyboard moves: its rows are links */
} StkTableViewSpec;

#define STK_TYPE_TABLE_VIEW (stk_table_view_get_type ())
G_DECLARE_FINAL_TYPE (StkTableView, stk_table_view, STK, TABLE_VIEW, GtkWidget)

/* Once, first of all. @spec must be static. */
void stk_table_view_set_spec (StkTableView *self, const StkTableViewSpec *spec);
StkTableView *stk_table_view_new (const StkTableViewSpec *spec);

/* Keeps references to @answer and to the rows' array. STK_NO_ROWS shows none. */
void stk_table_view_show (StkTableView *self, StkAnswer *answer, StkTableRows rows);
#define STK_NO_ROWS ((StkTableRows){ NULL })
void stk_table_view_set_column_title (StkTableView *self, guint column, const char *title);
/* Makes it as high as its rows, up to @max_rows. With 0 it takes spare room instead. */
void stk_table_view_fit_height (StkTableView *self, guint max_rows);
void stk_table_view_sort (StkTableView *self, guint column);

/* The answer of the rows in sight, which may be older than the last one shown. */
StkAnswer *stk_table_view_get_answer (StkTableView *self);
guint stk_table_view_get_n_rows (StkTableView *self);
char *stk_table_view_get_text (StkTableView *self, guint position, guint column);
/* NULL if there is none. */
gconstpointer stk_table_view_get_selected (StkTableView *self);
/* Selects the row with this identity, now or when it comes, and scrolls to it. */
void stk_table_view_select (StkTableView *self, guint64 identity);
/* The same for the first row with @function, unless the selected one has it. */
void stk_table_view_select_function (StkTableView *self, StkFunctionId function);
void stk_table_view_unselect (StkTableView *self);
void stk_table_view_scroll_to_end (StkTableView *self);
/* As a click would. */
void stk_table_view_choose (StkTableView *self, guint position);
