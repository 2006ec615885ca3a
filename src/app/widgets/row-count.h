/* A list model that is only a length: its items are blank, and views go by their position. */
#pragma once

#include <gio/gio.h>

#define STK_TYPE_ROW_COUNT (stk_row_count_get_type ())
G_DECLARE_FINAL_TYPE (StkRowCount, stk_row_count, STK, ROW_COUNT, GObject)

/* Only the end of the list changes, so a view keeps its widgets and its scrolled position.
 *
 * GTK 4.8 makes or destroys the widgets of 200 rows at once, which takes several frames. So the
 * first rows come and go a few at a time, and a view must bear rows that no longer have data.
 */
void stk_row_count_set (StkRowCount *self, guint n_rows);
/* Rows from @limit on go, or come back, starting with the next step. */
void stk_row_count_set_limit (StkRowCount *self, guint limit);
/* Makes the row at @position appear now, if there is to be one, and lifts the limit for it. */
void stk_row_count_reach (StkRowCount *self, guint position);
