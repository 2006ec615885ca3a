/* The pages that have data, each with its total within the selection. */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/query/units.h"
#include "app/model/wording.h"
#include "app/panes/panes.h"
#include "app/widgets/helpers.h"
#include "app/widgets/painter.h"

#define WIDTH_BESIDE_TITLE 138 /* for the icon, the total and the margins */

typedef struct
{
  GtkWidget *row;
  GtkLabel *title;
  GtkLabel *total;
} Entry;

struct _StkSidebar
{
  StkPanel parent_instance;

  GtkListBox *list;
  Entry entries[STK_N_PAGES];
  gboolean is_updating;
};

G_DEFINE_FINAL_TYPE (StkSidebar, stk_sidebar, STK_TYPE_PANEL)

static char *
describe_total (const StkAnswer *asked, StkPageId page, GCancellable *cancellable)
{
  const StkMetric *metric = stk_page_choose_metric (page, stk_pages[page].headline_metric,
                                                    &(StkSubject){ asked->profile });
  g_autoptr (StkSelection) selection = NULL;
  StkTotal total;

  if (metric == NULL || !stk_pages[page].has_topic)
    return NULL;

  selection = stk_selection_copy_for_metric (asked->selection, metric->name);
  selection->states = 0;
  selection->lock = 0;
  if (!stk_metric_get_total (asked->profile, selection, &total, cancellable, NULL))
    return NULL;

  return stk_describe_amount (metric, total.value);
}

static gpointer
list_totals (const StkAnswer *asked, GCancellable *cancellable, GError **error)
{
  GPtrArray *totals = g_ptr_array_new_with_free_func (g_free);

  for (StkPageId page = 0; page < STK_N_PAGES; page++)
    g_ptr_array_add (totals, describe_total (asked, page, cancellable));

  totals->pdata[STK_PAGE_PROCESSES] =
      stk_format_value (asked->profile->n_processes - 1, STK_UNIT_COUNT);
  totals->pdata[STK_PAGE_THREADS] =
      stk_format_value (asked->profile->n_threads - 1, STK_UNIT_COUNT);
  totals->pdata[STK_PAGE_MARKS] = stk_format_value (asked->profile->n_marks, STK_UNIT_COUNT);
  totals->pdata[STK_PAGE_OUTPUT] = stk_format_value (asked->profile->n_logs, STK_UNIT_COUNT);
  return totals;
}

static const StkQuestion question = { list_totals, (GDestroyNotify) g_ptr_array_unref, NULL,
                                      STK_TURN_AFTER };

static void
answered (StkPanel *panel, StkAnswer *answer, StkAnswer *previous)
{
  const GPtrArray *totals = answer->result;

  for (StkPageId page = 0; page < STK_N_PAGES; page++)
    stk_label_take_text (STK_SIDEBAR (panel)->entries[page].total, g_strdup (totals->pdata[page]));
}

static void
changed (StkPanel *panel, StkChange change)
{
  StkSidebar *self = STK_SIDEBAR (panel);
  const StkDocumentState *state = stk_panel_get_state (self);

  if ((change & (STK_CHANGE_PROFILE | STK_CHANGE_PLACE)) == 0)
    return;

  self->is_updating = TRUE;
  for (StkPageId page = 0; page < STK_N_PAGES; page++)
    {
      const Entry *entry = &self->entries[page];
      const char *title = stk_page_get_title (page, state->subject.profile);

      gtk_widget_set_visible (entry->row, stk_page_has_data (page, &state->subject));
      gtk_label_set_text (entry->title, title);
      stk_widget_set_accessible_name (entry->row, title);
    }
  gtk_list_box_select_row (self->list, GTK_LIST_BOX_ROW (self->entries[state->page].row));
  self->is_updating = FALSE;
}

static void
row_selected_cb (StkSidebar *self, GtkListBoxRow *row)
{
  if (row != NULL && !self->is_updating && gtk_widget_get_mapped (GTK_WIDGET (self)))
    stk_document_show_page (stk_panel_get_document (self), gtk_list_box_row_get_index (row));
}

void
stk_sidebar_set_compact (StkSidebar *self, gboolean compact)
{
  int width = 0;

  for (StkPageId page = 0; page < STK_N_PAGES; page++)
    {
      const Entry *entry = &self->entries[page];

      gtk_widget_set_visible (GTK_WIDGET (entry->title), !compact);
      gtk_widget_set_visible (GTK_WIDGET (entry->total), !compact);
      gtk_widget_set_tooltip_text (entry->row, compact ? _ (stk_pages[page].title) : NULL);
      width = MAX (width, stk_widget_get_text_width (self, _ (stk_pages[page].title), 0));
    }
  gtk_widget_set_size_request (GTK_WIDGET (self), compact ? -1 : width + WIDTH_BESIDE_TITLE, -1);
}

static void
add_entry (StkSidebar *self, StkPageId page)
{
  GtkBox *box = GTK_BOX (gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 9));
  Entry *entry = &self->entries[page];

  entry->title = stk_label_new (_ (stk_pages[page].title), NULL);
  g_object_set (entry->title, "hexpand", TRUE, "max-width-chars", 1, NULL);
  entry->total = GTK_LABEL (gtk_label_new (NULL));
  gtk_widget_set_css_classes (GTK_WIDGET (entry->total),
                              (const char *[]){ "dim-label", "numeric", "caption", NULL });

  gtk_box_append (box, gtk_image_new_from_icon_name (stk_pages[page].icon));
  gtk_box_append (box, GTK_WIDGET (entry->title));
  gtk_box_append (box, GTK_WIDGET (entry->total));
  entry->row = g_object_new (GTK_TYPE_LIST_BOX_ROW, "child", box, NULL);

  gtk_list_box_append (self->list, entry->row);
}

/* A row that gets the focus is selected, so Tab stops only at the one that is. */
static gboolean
stk_sidebar_focus (GtkWidget *widget, GtkDirectionType direction)
{
  GtkListBoxRow *row = gtk_list_box_get_selected_row (STK_SIDEBAR (widget)->list);

  if (gtk_widget_get_focus_child (widget) == NULL)
    return row != NULL && gtk_widget_grab_focus (GTK_WIDGET (row));
  return direction != GTK_DIR_TAB_FORWARD && direction != GTK_DIR_TAB_BACKWARD
         && GTK_WIDGET_CLASS (stk_sidebar_parent_class)->focus (widget, direction);
}

static void
stk_sidebar_class_init (StkSidebarClass *klass)
{
  GTK_WIDGET_CLASS (klass)->focus = stk_sidebar_focus;
  STK_PANEL_CLASS (klass)->interests = STK_CHANGE_EVENTS | STK_CHANGE_STACKS;
  STK_PANEL_CLASS (klass)->question = &question;
  STK_PANEL_CLASS (klass)->answered = answered;
  STK_PANEL_CLASS (klass)->changed = changed;
}

static void
stk_sidebar_init (StkSidebar *self)
{
  self->list = GTK_LIST_BOX (gtk_list_box_new ());
  gtk_widget_add_css_class (GTK_WIDGET (self->list), "navigation-sidebar");
  stk_widget_set_accessible_name (self->list, _ ("Pages"));
  for (StkPageId page = 0; page < STK_N_PAGES; page++)
    add_entry (self, page);
  g_signal_connect_swapped (self->list, "row-selected", G_CALLBACK (row_selected_cb), self);

  stk_panel_set_child (self, g_object_new (GTK_TYPE_SCROLLED_WINDOW, "hscrollbar-policy",
                                           GTK_POLICY_NEVER, "child", self->list, NULL));
  gtk_widget_set_hexpand (GTK_WIDGET (self), FALSE);
}
