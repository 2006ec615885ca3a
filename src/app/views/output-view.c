/* What the program printed, line by line. */
#include "config.h"

#include <glib/gi18n.h>

#include "app/views/views.h"
#include "app/widgets/table-panel.h"

G_DECLARE_FINAL_TYPE (StkOutputView, stk_output_view, STK, OUTPUT_VIEW, StkTablePanel)

struct _StkOutputView
{
  StkTablePanel parent_instance;
};

G_DEFINE_FINAL_TYPE (StkOutputView, stk_output_view, STK_TYPE_TABLE_PANEL)

enum
{
  COLUMN_TIME,
  COLUMN_STREAM,
  COLUMN_TEXT,
};

static gpointer
list_lines (const StkAnswer *asked, GCancellable *cancellable, GError **error)
{
  const StkProfile *profile = asked->profile;
  GArray *lines = g_array_new (FALSE, FALSE, sizeof (const StkLog *));

  for (const StkLog *log = profile->logs; log < profile->logs + profile->n_logs; log++)
    if (log->time_ns >= asked->selection->from_ns && log->time_ns < asked->selection->to_ns)
      g_array_append_val (lines, log);

  return lines;
}

static void
fill (const StkAnswer *answer, gconstpointer row, guint column, StkCell *cell)
{
  static const char *const streams[STK_N_LOG_STREAMS] = { "stdout", "stderr", "log" };
  const StkLog *log = *(const StkLog *const *) row;

  cell->dimmed = column != COLUMN_TEXT;
  if (column == COLUMN_TIME)
    cell->value = log->time_ns;
  else
    cell->text =
        column == COLUMN_STREAM ? streams[log->stream] : answer->profile->strings[log->text];
}

static const StkQuestion question = { list_lines, (GDestroyNotify) g_array_unref };

static const StkTableSpec table_spec = {
  .name = N_ ("Output"),
  .columns =
      (const StkColumnSpec[]){
          { N_ ("Time"), STK_CELL_TIME, 110 },
          { N_ ("Stream"), STK_CELL_TEXT, 80 },
          { N_ ("Line"), STK_CELL_TEXT, -200 },
          { NULL },
      },
  .fill = fill,
  .fixed_order = TRUE,
};

/* While the program runs the view follows its last line, until the user selects one. */
static void
answered (StkPanel *self, StkAnswer *answer, StkAnswer *previous)
{
  StkTableView *table = stk_table_panel_get_table (self);

  STK_PANEL_CLASS (stk_output_view_parent_class)->answered (self, answer, previous);
  if (stk_panel_get_state (self)->is_live && stk_table_view_get_selected (table) == NULL)
    stk_table_view_scroll_to_end (table);
}

static void
stk_output_view_class_init (StkOutputViewClass *klass)
{
  STK_PANEL_CLASS (klass)->interests = STK_CHANGE_EVENTS;
  STK_PANEL_CLASS (klass)->question = &question;
  STK_PANEL_CLASS (klass)->answered = answered;
  STK_TABLE_PANEL_CLASS (klass)->spec = &table_spec;
}

static void
stk_output_view_init (StkOutputView *self)
{
  gtk_widget_add_css_class (GTK_WIDGET (self), "output");
}
