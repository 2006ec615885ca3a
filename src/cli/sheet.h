/* A terminal has few columns, and C++ names have many.
 *
 * A sheet aligns cells and fits them to the terminal by shortening the widest names. Cells are
 * added from left to right and row after row. A column with only empty cells is left out.
 */
#pragma once

#include "cli/terminal.h"
#include "tables/table.h"

typedef enum
{
  STK_SHEET_NUMBER, /* aligned to the right */
  STK_SHEET_TEXT,   /* which may be cut */
  STK_SHEET_NAME,   /* of a function, which is shortened with sense */
} StkSheetKind;

typedef struct
{
  const char *title; /* may be NULL */
  StkSheetKind kind;
  StkStyle style;
} StkSheetColumn;

typedef struct _StkSheet StkSheet;

StkSheet *stk_sheet_new (const StkSheetColumn *columns, guint n_columns);
/* A sheet of @rows in the layout @names, or with NULL in their table's own. @indents, which may be
 * NULL, go before each row's function, or else its last text.
 */
StkSheet *stk_sheet_new_for_table (StkTableRows rows, const char *names, char **indents);
void stk_sheet_free (StkSheet *self);

void stk_sheet_add (StkSheet *self, const char *text);
void stk_sheet_take (StkSheet *self, char *text);
void stk_sheet_add_value (StkSheet *self, gint64 value, StkUnit unit);
void stk_sheet_add_bar (StkSheet *self, gint64 part, gint64 whole);

/* These change the cell that was added last. A prefix and a suffix are dim, and never shortened. */
void stk_sheet_set_style (StkSheet *self, StkStyle style);
void stk_sheet_set_affixes (StkSheet *self, const char *prefix, const char *suffix);

void stk_sheet_print (StkSheet *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkSheet, stk_sheet_free)
