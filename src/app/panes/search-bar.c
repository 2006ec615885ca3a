/* The search for functions, with the total of the stacks that hold one of them. */
#include "config.h"

#include <glib/gi18n.h>

#include "app/model/searched-tree.h"
#include "app/model/wording.h"
#include "app/panes/panes.h"
#include "app/widgets/helpers.h"

struct _StkSearchBar
{
  StkPanel parent_instance;

  GtkSearchBar *bar;
  GtkEditable *entry;
  GtkLabel *total_label;
  gboolean is_updating;
};

G_DEFINE_FINAL_TYPE (StkSearchBar, stk_search_bar, STK_TYPE_PANEL)

static gpointer
describe_functions (const StkAnswer *asked, GCancellable *cancellable, GError **error)
{
  StkSearchedTree *result =
      *asked->search != '\0' ? stk_searched_tree_new (asked, cancellable, error) : NULL;
  g_autofree char *share = NULL;
  char *text;

  if (result == NULL)
    return NULL;

  share = stk_describe_share (result->tree->metric, result->search->total,
                              result->tree->nodes[STK_NODE_ROOT].total);
  text = result->search->n_nodes > 0 ? g_strdup_printf (_ ("Matched: %s"), share)
                                     : g_strdup (_ ("No matches"));
  stk_searched_tree_free (result);
  return text;
}

static gpointer
describe_matches (const StkAnswer *asked, GCancellable *cancellable, GError **error)
{
  g_autoptr (GArray) lines = NULL;

  if (asked->page != STK_PAGE_OUTPUT || *asked->search == '\0')
    return describe_functions (asked, cancellable, error);

  lines = stk_search_output (asked);
  return g_strdup_printf (ngettext ("%u line", "%u lines", lines->len), lines->len);
}

static const StkQuestion question = { describe_matches, g_free, NULL, STK_TURN_AFTER };

static void
answered (StkPanel *self, StkAnswer *answer, StkAnswer *previous)
{
  stk_label_take_text (STK_SEARCH_BAR (self)->total_label, g_strdup (answer->result));
}

static void
changed (StkPanel *panel, StkChange change)
{
  StkSearchBar *self = STK_SEARCH_BAR (panel);
  const char *search = stk_panel_get_state (self)->search;

  if ((change & STK_CHANGE_SEARCH) == 0
      || g_str_equal (search, gtk_editable_get_text (self->entry)))
    return;

  /* The entry announces that it is empty on the way. */
  self->is_updating = TRUE;
  gtk_editable_set_text (self->entry, search);
  self->is_updating = FALSE;
  if (*search != '\0')
    gtk_search_bar_set_search_mode (self->bar, TRUE);
}

static void
search_changed_cb (StkSearchBar *self)
{
  if (!self->is_updating)
    stk_document_search (stk_panel_get_document (self), gtk_editable_get_text (self->entry));
}

void
stk_search_bar_open (StkSearchBar *self)
{
  gtk_search_bar_set_search_mode (self->bar, TRUE);
  gtk_widget_grab_focus (GTK_WIDGET (self->entry));
  gtk_editable_select_region (self->entry, 0, -1);
}

gboolean
stk_search_bar_close (StkSearchBar *self)
{
  gboolean was_open = gtk_search_bar_get_search_mode (self->bar);

  gtk_search_bar_set_search_mode (self->bar, FALSE);
  return was_open;
}

static void
leave_cb (StkSearchBar *self)
{
  gtk_widget_activate_action (GTK_WIDGET (self), "workspace.focus-view", NULL);
}

static void
stk_search_bar_class_init (StkSearchBarClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  STK_PANEL_CLASS (klass)->interests = STK_CHANGE_VALUES | STK_CHANGE_SEARCH | STK_CHANGE_PLACE;
  STK_PANEL_CLASS (klass)->question = &question;
  STK_PANEL_CLASS (klass)->answered = answered;
  STK_PANEL_CLASS (klass)->changed = changed;

  gtk_widget_class_set_layout_manager_type (widget_class, GTK_TYPE_BIN_LAYOUT);
  gtk_widget_class_set_template_from_resource (widget_class, STK_RESOURCE ("search-bar.ui"));
  gtk_widget_class_bind_template_child (widget_class, StkSearchBar, bar);
  gtk_widget_class_bind_template_child (widget_class, StkSearchBar, entry);
  gtk_widget_class_bind_template_child (widget_class, StkSearchBar, total_label);
  gtk_widget_class_bind_template_callback (widget_class, search_changed_cb);
  gtk_widget_class_bind_template_callback (widget_class, leave_cb);
}

/* GTK gives its close button no name. */
static void
name_close_button (GtkWidget *widget)
{
  if (GTK_IS_BUTTON (widget) && gtk_widget_has_css_class (widget, "close"))
    stk_widget_set_accessible_name (widget, _ ("Close Search"));
  for (GtkWidget *child = gtk_widget_get_first_child (widget); child != NULL;
       child = gtk_widget_get_next_sibling (child))
    name_close_button (child);
}

static void
stk_search_bar_init (StkSearchBar *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
  gtk_search_bar_connect_entry (self->bar, self->entry);
  name_close_button (GTK_WIDGET (self->bar));
}
