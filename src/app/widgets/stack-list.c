#include "config.h"

#include "app/widgets/stack-list.h"

#include <glib/gi18n.h>

#include "analysis/query/stack-list.h"
#include "app/widgets/helpers.h"
#include "app/widgets/panel.h"

typedef struct
{
  StkLocationId location;
  gboolean is_foreign;
} Row;

static void
decorate (const StkAnswer *answer, gconstpointer row, StkCellContent *content)
{
  content->cell.dimmed = ((const Row *) row)->is_foreign;
}

static const StkTableViewSpec table_spec = {
  .name = N_ ("Stack"),
  .empty_text = N_ ("No stack"),
  .table = &stk_frame_table,
  .decorate = decorate,
  .fixed_order = TRUE,
  .has_functions = TRUE,
  .copies_as_stack = TRUE,
};

static void
row_activated_cb (StkTableView *self, const Row *row)
{
  const StkProfile *profile = stk_table_view_get_answer (self)->profile;

  stk_document_show_source (stk_widget_find_document (GTK_WIDGET (self)),
                            profile->locations[row->location].function, row->location);
}

StkTableView *
stk_stack_list_new (const char *title)
{
  StkTableView *self = stk_table_view_new (&table_spec);

  stk_table_view_set_column_title (self, 0, title);
  g_signal_connect (self, "row-activated", G_CALLBACK (row_activated_cb), NULL);
  return self;
}

void
stk_stack_list_show (StkTableView *self,
                     StkAnswer *answer,
                     StkStackId stack,
                     StkFunctionId own_function)
{
  g_autoptr (GArray) rows = g_array_new (FALSE, FALSE, sizeof (Row));
  const StkProfile *profile = answer != NULL ? answer->profile : NULL;
  g_autoptr (GArray) locations =
      profile != NULL ? stk_stack_list_locations (profile, answer->selection, stack) : NULL;
  Row row = { .is_foreign = own_function != 0 };

  for (guint i = locations != NULL ? locations->len : 0; i-- > 0;)
    {
      row.location = g_array_index (locations, StkLocationId, i);
      row.is_foreign &= profile->locations[row.location].function != own_function;
      g_array_append_val (rows, row);
    }

  stk_table_view_show (self, answer, stk_frame_rows (profile, rows));
}
