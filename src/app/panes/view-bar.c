/* The choices within a page: its views, its metric and how they are shown. */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/query/names.h"
#include "app/panes/panes.h"
#include "app/widgets/helpers.h"

#define MAX_TITLE_COLUMNS 24
#define PEEK_WIDTH 40

struct _StkViewBar
{
  StkPanel parent_instance;

  GtkWidget *bar;
  GtkScrolledWindow *scroller;
  GtkBox *switcher;
  GtkMenuButton *metric_button;
  GMenu *metric_menu;
  GMenu *reason_menu;
  GtkWidget *invert_button;
  GtkWidget *details_button;
  GtkWidget *baseline_button;

  GtkWidget *view_buttons[STK_N_VIEWS];
  StkViewId view;
};

G_DEFINE_FINAL_TYPE (StkViewBar, stk_view_bar, STK_TYPE_PANEL)

static void
add_choice (GMenu *menu, const char *title, const char *action, const char *target)
{
  stk_menu_add_choice (menu, title, action, g_variant_new_string (target));
}

/* The menu is filled as it opens, so that a live profile doesn't change it under the pointer. */
static void
fill_metric_menu (GtkMenuButton *button, gpointer data)
{
  StkViewBar *self = data;
  const StkDocumentState *state = stk_panel_get_state (self);
  guint n_metrics;
  const StkMetric *metrics = stk_metric_list (state->subject.profile, &n_metrics);

  g_menu_remove_all (self->metric_menu);
  for (const StkMetric *metric = metrics; metric < metrics + n_metrics; metric++)
    if (stk_page_has_metric (state->page, metric, &state->subject))
      add_choice (self->metric_menu, metric->title, "win.metric", metric->name);

  g_menu_remove_all (self->reason_menu);
  if ((state->page != STK_PAGE_WAITING && state->page != STK_PAGE_PATH)
      || (state->subject.profile->info.data & STK_DATA_OFF_CPU) == 0)
    return;

  add_choice (self->reason_menu, _ ("Any Reason"), "win.reason", "");
  for (StkThreadState reason = STK_STATE_PREEMPTED; reason < STK_N_STATES; reason++)
    add_choice (self->reason_menu, stk_state_get_title (reason), "win.reason",
                stk_state_get_name (reason));
}

static void
show_metric (StkViewBar *self, const StkMetric *metric)
{
  g_autofree char *title = NULL;

  gtk_widget_set_visible (GTK_WIDGET (self->metric_button), metric != NULL);
  if (metric == NULL)
    return;

  title = stk_text_ellipsize (metric->title, MAX_TITLE_COLUMNS);
  if (g_strcmp0 (title, gtk_menu_button_get_label (self->metric_button)) != 0)
    gtk_menu_button_set_label (self->metric_button, title);
  gtk_widget_set_tooltip_text (GTK_WIDGET (self->metric_button), metric->description);
  stk_compat_name_menu_buttons (GTK_WIDGET (self->metric_button));
}

/* The buttons may have no place yet, so it is worked out from their widths. A part of each
 * neighbour shows that there are more.
 */
static void
reveal_view (StkViewBar *self)
{
  double end = 0;
  int width = 0;

  for (StkViewId view = 0; view <= self->view; view++)
    if (gtk_widget_get_visible (self->view_buttons[view]))
      {
        gtk_widget_measure (self->view_buttons[view], GTK_ORIENTATION_HORIZONTAL, -1, NULL, &width,
                            NULL, NULL);
        end += width + gtk_box_get_spacing (self->switcher);
      }
  gtk_adjustment_clamp_page (gtk_scrolled_window_get_hadjustment (self->scroller),
                             end - width - PEEK_WIDTH, end + PEEK_WIDTH);
}

static void
refresh (StkPanel *panel)
{
  StkViewBar *self = STK_VIEW_BAR (panel);
  const StkDocumentState *state = stk_panel_get_state (self);
  StkViewFlags flags = stk_views[state->view].flags;
  guint n_views = 0;

  for (StkViewId view = 0; view < STK_N_VIEWS; view++)
    {
      gboolean is_offered = stk_page_has_view (state->page, view, &state->subject);

      gtk_widget_set_visible (self->view_buttons[view], is_offered);
      n_views += is_offered;
    }
  self->view = state->view;
  reveal_view (self);

  show_metric (self, (flags & STK_VIEW_USES_METRIC) != 0 ? stk_page_choose_metric (
                         state->page, state->selection->metric, &state->subject)
                                                         : NULL);
  gtk_widget_set_visible (self->invert_button, (flags & STK_VIEW_USES_INVERT) != 0);
  gtk_widget_set_visible (self->details_button, (flags & STK_VIEW_USES_DETAILS) != 0);
  gtk_widget_set_visible (self->baseline_button, state->page == STK_PAGE_COMPARE);
  gtk_widget_set_visible (self->bar, n_views > 1 || stk_pages[state->page].has_topic);

  if (state->page == STK_PAGE_COMPARE)
    {
      g_autofree char *name = stk_text_ellipsize (state->baseline_name, MAX_TITLE_COLUMNS);
      g_autofree char *label = g_strdup_printf (_ ("Before: %s"), name);

      adw_button_content_set_label (
          ADW_BUTTON_CONTENT (gtk_button_get_child (GTK_BUTTON (self->baseline_button))), label);
    }
}

void
stk_view_bar_set_stacked (StkViewBar *self, gboolean stacked)
{
  g_return_if_fail (STK_IS_VIEW_BAR (self));

  gtk_orientable_set_orientation (GTK_ORIENTABLE (self->bar),
                                  stacked ? GTK_ORIENTATION_VERTICAL : GTK_ORIENTATION_HORIZONTAL);
}

static void
stk_view_bar_class_init (StkViewBarClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  STK_PANEL_CLASS (klass)->interests = STK_CHANGE_PROFILE | STK_CHANGE_PLACE | STK_CHANGE_METRIC;
  STK_PANEL_CLASS (klass)->refresh = refresh;

  gtk_widget_class_set_css_name (widget_class, "viewbar");
  gtk_widget_class_set_layout_manager_type (widget_class, GTK_TYPE_BIN_LAYOUT);
  gtk_widget_class_set_template_from_resource (widget_class, STK_RESOURCE ("view-bar.ui"));
  gtk_widget_class_bind_template_child (widget_class, StkViewBar, bar);
  gtk_widget_class_bind_template_child (widget_class, StkViewBar, scroller);
  gtk_widget_class_bind_template_child (widget_class, StkViewBar, switcher);
  gtk_widget_class_bind_template_child (widget_class, StkViewBar, metric_button);
  gtk_widget_class_bind_template_child (widget_class, StkViewBar, metric_menu);
  gtk_widget_class_bind_template_child (widget_class, StkViewBar, reason_menu);
  gtk_widget_class_bind_template_child (widget_class, StkViewBar, invert_button);
  gtk_widget_class_bind_template_child (widget_class, StkViewBar, details_button);
  gtk_widget_class_bind_template_child (widget_class, StkViewBar, baseline_button);
}

static void
stk_view_bar_init (StkViewBar *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
  gtk_menu_button_set_create_popup_func (self->metric_button, fill_metric_menu, self, NULL);

  for (StkViewId view = 0; view < STK_N_VIEWS; view++)
    {
      GtkWidget *button = gtk_toggle_button_new_with_label (_ (stk_views[view].title));

      gtk_actionable_set_action_target (GTK_ACTIONABLE (button), "s", stk_views[view].name);
      gtk_actionable_set_action_name (GTK_ACTIONABLE (button), "win.view");
      gtk_widget_set_focus_on_click (button, FALSE);
      gtk_widget_add_css_class (button, "flat");
      gtk_box_append (self->switcher, button);
      self->view_buttons[view] = button;
    }
  g_signal_connect_object (gtk_scrolled_window_get_hadjustment (self->scroller), "changed",
                           G_CALLBACK (reveal_view), self, G_CONNECT_SWAPPED);
}
