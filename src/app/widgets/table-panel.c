#include "config.h"

#include "app/widgets/table-panel.h"

G_DEFINE_ABSTRACT_TYPE (StkTablePanel, stk_table_panel, STK_TYPE_PANEL)

StkTableView *
stk_table_panel_get_table (gpointer self)
{
  return STK_TABLE_VIEW (gtk_widget_get_first_child (self));
}

static void
answered (StkPanel *self, StkAnswer *answer, StkAnswer *previous)
{
  StkTablePanelClass *klass = STK_TABLE_PANEL_GET_CLASS (self);

  stk_table_view_show (stk_table_panel_get_table (self), answer,
                       answer->result != NULL ? klass->get_rows (answer) : STK_NO_ROWS);
}

static void
stk_table_panel_constructed (GObject *object)
{
  StkTablePanelClass *klass = STK_TABLE_PANEL_GET_CLASS (object);
  StkTableView *table = stk_table_view_new (klass->spec);

  G_OBJECT_CLASS (stk_table_panel_parent_class)->constructed (object);

  stk_panel_set_child (object, GTK_WIDGET (table));
  if (klass->row_activated != NULL)
    g_signal_connect_swapped (table, "row-activated", G_CALLBACK (klass->row_activated), object);
}

static void
stk_table_panel_class_init (StkTablePanelClass *klass)
{
  G_OBJECT_CLASS (klass)->constructed = stk_table_panel_constructed;
  STK_PANEL_CLASS (klass)->answered = answered;
}

static void
stk_table_panel_init (StkTablePanel *self)
{
}
