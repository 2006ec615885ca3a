/* The base of the views that are one table of an answer's rows. */
#pragma once

#include "app/widgets/panel.h"
#include "app/widgets/table.h"

#define STK_TYPE_TABLE_PANEL (stk_table_panel_get_type ())
G_DECLARE_DERIVABLE_TYPE (StkTablePanel, stk_table_panel, STK, TABLE_PANEL, StkPanel)

struct _StkTablePanelClass
{
  StkPanelClass parent_class;

  const StkTableViewSpec *spec;
  /* Of an answer that has a result. */
  StkTableRows (*get_rows) (const StkAnswer *answer);
  /* May be NULL. */
  void (*row_activated) (StkTablePanel *self, gconstpointer row);
};

StkTableView *stk_table_panel_get_table (gpointer self);
