/* A table has thousands of cells in sight, and labels, bars and icons for each would be too slow.
 *
 * So one light widget draws a whole cell, and also gives its tooltip and its accessible name.
 */
#pragma once

#include "app/compat.h"
#include "tables/cell.h"

typedef enum
{
  STK_EXPANDER_NONE,
  STK_EXPANDER_LEAF,
  STK_EXPANDER_CLOSED,
  STK_EXPANDER_OPEN,
} StkExpander;

/* A series that has no colour of its own. */
#define STK_SERIES_OTHER 0xff

/* A cell with what only the window adds to it. */
typedef struct
{
  StkCell cell;
  StkCell note;    /* dimmed, after the text */
  guint depth;     /* in a tree, from 1 */
  guint max_depth; /* of the tree's open rows */
  StkExpander expander;
  guint8 series; /* 1 + the index of a colour to show before the text, or 0 */
} StkCellContent;

void stk_cell_content_clear (StkCellContent *self);
/* As stk_cell_to_string(), with a dash for an amount of nothing. */
char *stk_cell_describe (const StkCell *cell);

/* The widest percentage, with the gap before it. */
#define STK_PERCENT_SAMPLE "   99.9 %"

#define STK_TYPE_CELL_VIEW (stk_cell_view_get_type ())
G_DECLARE_FINAL_TYPE (StkCellView, stk_cell_view, STK, CELL_VIEW, GtkWidget)

/* Takes what @content owns. What it borrows must last until the next call. */
void stk_cell_view_show (StkCellView *self, const StkCellContent *content, gboolean has_percent);
gboolean stk_cell_view_has_expander_at (StkCellView *self, double x);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (StkCellContent, stk_cell_content_clear)
