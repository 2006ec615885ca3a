#include "config.h"

#include "app/widgets/stack-list.h"

#include <glib/gi18n.h>

#include "analysis/query/own-code.h"
#include "app/widgets/helpers.h"

typedef struct
{
  StkLocationId location;
  gboolean is_foreign;
} Row;

static void
fill (const StkAnswer *answer, gconstpointer data, guint column, StkCell *cell)
{
  const Row *row = data;
  const StkLocation *location = &answer->profile->locations[row->location];

  stk_cell_set_function (cell, answer->profile, location->function);
  cell->inlined = location->inlined_into != 0;
  cell->dimmed = row->is_foreign;
  if (location->line != 0)
    cell->owned_note = stk_location_describe (answer->profile, row->location);
}

static const StkTableSpec table_spec = {
  .name = N_ ("Stack"),
  .empty_text = N_ ("No stack"),
  .columns = (const StkColumnSpec[]){ { N_ ("Stack"), STK_CELL_FUNCTION, -120 }, { NULL } },
  .fill = fill,
  .fixed_order = TRUE,
  .has_functions = TRUE,
  .copies_as_stack = TRUE,
};

StkTableView *
stk_stack_list_new (const char *title)
{
  StkTableView *self = stk_table_view_new (&table_spec);

  stk_table_view_set_column_title (self, 0, title);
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
  Row row = { .is_foreign = own_function != 0 };

  for (; profile != NULL && stack != 0; stack = profile->stacks[stack].parent)
    for (row.location = profile->frames[profile->stacks[stack].frame].location; row.location != 0;
         row.location = profile->locations[row.location].inlined_into)
      {
        row.is_foreign &= profile->locations[row.location].function != own_function;
        g_array_append_val (rows, row);
      }

  stk_table_view_show (self, answer, answer != NULL ? rows : NULL);
}
