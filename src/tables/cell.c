#include "tables/cell.h"

#include "analysis/query/names.h"
#include "analysis/query/units.h"

#define TIME_RESOLUTION_NS 100000

void
stk_cell_clear (StkCell *self)
{
  g_clear_pointer (&self->owned_text, g_free);
}

gboolean
stk_cell_kind_is_numeric (StkCellKind kind)
{
  return kind >= STK_CELL_ID;
}

const char *
stk_cell_peek_text (const StkCell *self)
{
  if (self->owned_text != NULL)
    return self->owned_text;
  if (self->kind == STK_CELL_FUNCTION && self->text == NULL)
    return stk_function_get_name (self->profile, self->function);
  return self->text != NULL ? self->text : "";
}

static char *
describe_states (const gint64 *state_ns)
{
  GString *text = g_string_new (NULL);

  for (StkThreadState state = 0; state < STK_N_STATES; state++)
    if (state_ns[state] > 0)
      {
        g_autofree char *time = stk_format_value (state_ns[state], STK_UNIT_NANOSECONDS);

        g_string_append_printf (text, "%s%s %s", text->len > 0 ? ", " : "",
                                stk_state_get_title (state), time);
      }
  return g_string_free (text, FALSE);
}

char *
stk_cell_to_string (const StkCell *self)
{
  g_autofree char *amount = NULL;

  if (!stk_cell_kind_is_numeric (self->kind) || self->owned_text != NULL)
    return g_strdup (stk_cell_peek_text (self));
  if (self->kind == STK_CELL_TIME)
    return stk_format_time (self->value, TIME_RESOLUTION_NS);
  if (self->kind == STK_CELL_READING)
    return stk_format_reading (self->reading, self->unit);
  if (self->kind == STK_CELL_STATES)
    return describe_states (self->data);
  if (self->value == 0)
    return g_strdup ("");
  if (self->kind == STK_CELL_ID)
    return g_strdup_printf ("%" G_GINT64_FORMAT, self->value);

  amount = (self->kind == STK_CELL_CHANGE ? stk_format_change : stk_format_value) (self->value,
                                                                                   self->unit);
  return g_strconcat (self->estimated ? "≈ " : "", amount, NULL);
}
