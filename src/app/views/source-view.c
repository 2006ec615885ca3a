/* The chosen function's source, with all the room that the window has. */

#include "config.h"

#include "app/panes/panes.h"
#include "app/views/views.h"

GType
stk_source_view_get_type (void)
{
  return stk_source_pane_get_type ();
}
