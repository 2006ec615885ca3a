/* A column view measures every cell that it has, so its columns would jump as rows scroll by or
 * change. This gives them fixed widths, from their titles and their first rows, and says when there
 * is no room for percentages.
 */
#pragma once

#include "app/widgets/cell.h"
#include "tables/tables.h"

#define STK_CELL_SCALE 0.88 /* of the font, as in style.css */

/* Set the first four members, and leave the rest at zero. */
typedef struct
{
  GtkWidget *table; /* whose font counts */
  GtkColumnView *view;
  const StkLayout *layout;
  char *(*get_text) (GtkWidget *table, guint position, guint column);

  int fitted[STK_MAX_COLUMNS];
  gboolean is_compact; /* there is no room for percentages */
} StkColumnWidths;

void stk_column_widths_fit (StkColumnWidths *self, guint n_rows);

/* Names take the spare room, or else the last column does. */
gboolean stk_column_takes_spare_room (const StkLayout *layout, guint index);

/* The view keeps the reference. */
GtkColumnViewColumn *stk_column_view_peek_column (GtkColumnView *view, guint index);
