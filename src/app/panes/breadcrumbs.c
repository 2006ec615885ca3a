/* The steps of the selection. A step's name goes back to it, and its cross undoes it alone. */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/query/names.h"
#include "app/panes/panes.h"
#include "app/widgets/helpers.h"

#define MAX_STEP_COLUMNS 40

struct _StkBreadcrumbs
{
  StkPanel parent_instance;

  GtkWidget *scroller;
  GtkBox *box;
  GStrv steps;
};

G_DEFINE_FINAL_TYPE (StkBreadcrumbs, stk_breadcrumbs, STK_TYPE_PANEL)

static GtkWidget *
create_undo_button (const char *tooltip, guint first, guint end)
{
  GtkWidget *button = g_object_new (GTK_TYPE_BUTTON, "focus-on-click", FALSE, NULL);

  gtk_actionable_set_action_target (GTK_ACTIONABLE (button), "(uu)", first, end);
  gtk_actionable_set_action_name (GTK_ACTIONABLE (button), "win.undo-steps");
  gtk_widget_set_tooltip_text (button, tooltip);
  gtk_widget_add_css_class (button, "flat");
  return button;
}

static void
add_step (StkBreadcrumbs *self, guint index)
{
  g_autofree char *label = stk_text_ellipsize (self->steps[index], MAX_STEP_COLUMNS);
  g_autofree char *undo = g_strdup_printf (_ ("Undo “%s”"), label);
  GtkWidget *step = gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 0);
  GtkWidget *name = create_undo_button (self->steps[index], index + 1, G_MAXUINT);
  GtkWidget *cross = create_undo_button (undo, index, index + 1);
  GtkWidget *arrow = gtk_image_new_from_icon_name ("pan-end-symbolic");

  gtk_button_set_label (GTK_BUTTON (name), label);
  gtk_button_set_icon_name (GTK_BUTTON (cross), "window-close-symbolic");
  stk_widget_set_accessible_name (cross, undo);
  gtk_widget_add_css_class (step, "step");
  gtk_widget_add_css_class (arrow, "dim-label");

  gtk_box_append (GTK_BOX (step), name);
  gtk_box_append (GTK_BOX (step), cross);
  gtk_box_append (self->box, arrow);
  gtk_box_append (self->box, step);
}

static void
refresh (StkPanel *panel)
{
  StkBreadcrumbs *self = STK_BREADCRUMBS (panel);
  g_auto (GStrv) old = self->steps;
  GtkWidget *all;

  self->steps = stk_document_describe_steps (stk_panel_get_document (self));
  if (old != NULL && g_strv_equal ((const char *const *) old, (const char *const *) self->steps))
    return;

  stk_box_remove_all (self->box);
  all = create_undo_button (_ ("Undo All Steps"), 0, G_MAXUINT);
  gtk_button_set_label (GTK_BUTTON (all), _ ("All"));
  gtk_box_append (self->box, all);
  for (guint i = 0; self->steps[i] != NULL; i++)
    add_step (self, i);

  gtk_widget_set_visible (self->scroller, self->steps[0] != NULL);
}

static void
stk_breadcrumbs_finalize (GObject *object)
{
  g_strfreev (STK_BREADCRUMBS (object)->steps);

  G_OBJECT_CLASS (stk_breadcrumbs_parent_class)->finalize (object);
}

static void
stk_breadcrumbs_class_init (StkBreadcrumbsClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = stk_breadcrumbs_finalize;
  STK_PANEL_CLASS (klass)->interests = STK_CHANGE_EVENTS | STK_CHANGE_STACKS;
  STK_PANEL_CLASS (klass)->refresh = refresh;

  gtk_widget_class_set_css_name (GTK_WIDGET_CLASS (klass), "breadcrumbs");
}

static void
stk_breadcrumbs_init (StkBreadcrumbs *self)
{
  self->box = GTK_BOX (gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 2));
  self->scroller = g_object_new (GTK_TYPE_SCROLLED_WINDOW, "vscrollbar-policy", GTK_POLICY_NEVER,
                                 "child", self->box, "visible", FALSE, NULL);
  stk_panel_set_child (self, self->scroller);
  stk_widget_set_accessible_name (self, _ ("Selection"));
}
