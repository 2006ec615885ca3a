/* A hot line may be dozens of instructions. So this has the chosen function's source beside its
 * machine code, and choosing a place in either shows it in the other.
 */
#include "config.h"

#include <glib/gi18n.h>

#include "app/panes/panes.h"
#include "app/views/views.h"
#include "app/widgets/helpers.h"
#include "app/widgets/table.h"
#include "tables/instructions.h"

G_DECLARE_FINAL_TYPE (StkSourceView, stk_source_view, STK, SOURCE_VIEW, StkPanel)

struct _StkSourceView
{
  StkPanel parent_instance;

  StkSourcePane *source;
  StkTableView *instructions;
  GtkLabel *problem_label;
};

G_DEFINE_FINAL_TYPE (StkSourceView, stk_source_view, STK_TYPE_PANEL)

typedef struct
{
  GStrv folders;
  char *sysroot;
} Places;

static void
free_places (gpointer data)
{
  Places *places = data;

  g_strfreev (places->folders);
  g_free (places->sysroot);
  g_free (places);
}

static gpointer
compute (const StkAnswer *asked, GCancellable *cancellable, GError **error)
{
  const Places *places = asked->parameters;

  if (asked->function == 0 || !stk_can_disassemble (asked->profile, asked->function))
    return NULL;

  return stk_disassembly_new (
      asked->profile, asked->selection, asked->function,
      &(StkBinaryPlaces){ (const char *const *) places->folders, places->sysroot }, cancellable,
      error);
}

static const StkQuestion question = { compute, (GDestroyNotify) stk_disassembly_free, free_places,
                                      STK_TURN_AFTER };

static void
refresh (StkPanel *self)
{
  const StkDocumentState *state = stk_panel_get_state (self);
  Places places = { g_strdupv (state->symbol_folders), g_strdup (state->sysroot) };

  stk_panel_ask (self, g_memdup2 (&places, sizeof places));
}

/* Selects the costliest instruction of the source's line, or without a source of all. */
static void
follow_source (StkSourceView *self)
{
  const StkDisassembly *code = stk_panel_get_result (self);
  const StkInstruction *selected = stk_table_view_get_selected (self->instructions);
  const guint line = stk_source_pane_get_line (self->source);
  const StkInstruction *best = NULL;

  if (code == NULL
      || (selected != NULL && selected->line == line
          && stk_table_view_get_answer (self->instructions)->function == code->function))
    return;

  for (guint i = 0; i < code->instructions->len; i++)
    {
      const StkInstruction *row = &g_array_index (code->instructions, StkInstruction, i);

      if ((line == 0 || row->line == line) && (best == NULL || row->total > best->total))
        best = row;
    }

  if (best != NULL)
    stk_table_view_select (self->instructions,
                           best - (const StkInstruction *) code->instructions->data);
  else
    stk_table_view_unselect (self->instructions);
}

static void
instruction_chosen_cb (StkSourceView *self, const StkInstruction *row)
{
  if (row->line != 0 && stk_source_pane_get_line (self->source) != 0)
    stk_source_pane_show_line (self->source, row->line);
}

static void
answered (StkPanel *panel, StkAnswer *answer, StkAnswer *previous)
{
  StkSourceView *self = STK_SOURCE_VIEW (panel);
  GtkWidget *table = GTK_WIDGET (self->instructions);

  gtk_widget_set_visible (table, answer->result != NULL);
  gtk_widget_set_visible (gtk_widget_get_prev_sibling (table), answer->result != NULL);
  gtk_widget_set_visible (GTK_WIDGET (self->problem_label), answer->error != NULL);
  if (answer->error != NULL)
    gtk_label_set_text (self->problem_label, answer->error->message);

  stk_table_view_show (self->instructions, answer,
                       answer->result != NULL ? stk_instruction_rows (answer->result)
                                              : STK_NO_ROWS);
  if (previous == NULL || previous->function != answer->function)
    follow_source (self);
}

static void
stk_source_view_class_init (StkSourceViewClass *klass)
{
  STK_PANEL_CLASS (klass)->interests = STK_CHANGE_VALUES | STK_CHANGE_FUNCTION;
  STK_PANEL_CLASS (klass)->question = &question;
  STK_PANEL_CLASS (klass)->refresh = refresh;
  STK_PANEL_CLASS (klass)->answered = answered;
}

static void
stk_source_view_init (StkSourceView *self)
{
  static const StkTableViewSpec spec = {
    .name = N_ ("Instructions"),
    .table = &stk_instruction_table,
    .layout = "total,label,code+within",
    .fixed_order = TRUE,
  };
  GtkWidget *box = gtk_box_new (GTK_ORIENTATION_VERTICAL, 0);
  GtkWidget *row;

  self->source = g_object_new (stk_source_pane_get_type (), "hexpand", TRUE, NULL);
  self->instructions = stk_table_view_new (&spec);
  self->problem_label =
      g_object_new (GTK_TYPE_LABEL, "visible", FALSE, "wrap", TRUE, "wrap-mode",
                    PANGO_WRAP_WORD_CHAR, "margin-top", 6, "margin-bottom", 6, NULL);
  gtk_widget_add_css_class (GTK_WIDGET (self->problem_label), "dim-label");
  gtk_widget_add_css_class (GTK_WIDGET (self->instructions), "instructions");

  row = stk_row_new (self->source, self->instructions, NULL);
  gtk_widget_set_vexpand (row, TRUE);
  gtk_box_append (GTK_BOX (box), row);
  gtk_box_append (GTK_BOX (box), GTK_WIDGET (self->problem_label));
  stk_panel_set_child (self, box);

  g_signal_connect_object (self->source, "line-chosen", G_CALLBACK (follow_source), self,
                           G_CONNECT_SWAPPED);
  g_signal_connect_swapped (self->instructions, "row-chosen", G_CALLBACK (instruction_chosen_cb),
                            self);
}
