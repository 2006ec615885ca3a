/* A table for people: aligned, and fitted to the terminal by shortening names.
 *
 * Cells are added from left to right and row after row. A column with only empty cells is left out.
 */
#pragma once

#include "cli/terminal.h"
#include "profile/rows.h"

typedef enum
{
  STK_SHEET_NUMBER, /* aligned to the right */
  STK_SHEET_TEXT,
  STK_SHEET_NAME, /* of a function or the like, which may be shortened */
} StkSheetKind;

typedef struct
{
  const char *title; /* not translated yet; may be NULL */
  StkSheetKind kind;
  StkStyle style;
} StkSheetColumn;

typedef struct _StkSheet StkSheet;

/* @columns must outlive the sheet. */
StkSheet *stk_sheet_new (const StkSheetColumn *columns, guint n_columns);
void stk_sheet_free (StkSheet *self);

void stk_sheet_add (StkSheet *self, const char *text);
void stk_sheet_take (StkSheet *self, char *text);
void stk_sheet_add_id (StkSheet *self, gint64 id);
void stk_sheet_add_value (StkSheet *self, gint64 value, StkUnit unit);
void stk_sheet_add_percent (StkSheet *self, gint64 part, gint64 whole);
void stk_sheet_add_bar (StkSheet *self, gint64 part, gint64 whole);
/* Fills the rest of the row with empty cells. */
void stk_sheet_end_row (StkSheet *self);

/* These change the cell that was added last. A prefix and a suffix are dim, and never shortened. */
void stk_sheet_set_style (StkSheet *self, StkStyle style);
void stk_sheet_set_affixes (StkSheet *self, const char *prefix, const char *suffix);

void stk_sheet_print (StkSheet *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkSheet, stk_sheet_free)
