/* Puts the panes together, makes each view when it is first needed, and adapts to the width. */
#include "config.h"

#include "app/model/installation.h"
#include "app/model/tracks.h"
#include "app/panes/panes.h"
#include "app/views/views.h"
#include "app/widgets/helpers.h"

/* Widths, in heights of a line of text, so that they follow the user's font. */
#define PHONE_LINES 34  /* below this, panes stand above each other */
#define NARROW_LINES 52 /* below this, the sidebar has only icons */
#define MIN_DETAILS_LINES 15
#define DETAILS_SHARE 0.31
#define TIMELINE_SHARE 0.3

struct _StkWorkspace
{
  StkPanel parent_instance;

  GtkWidget *box;
  StkSidebar *sidebar;
  StkViewBar *view_bar;
  StkSearchBar *search_bar;
  GtkPaned *details_paned;
  GtkPaned *timeline_paned;
  StkTimeline *timeline;
  GtkStack *views;
  GtkWidget *details;

  guint adapt_source;
  guint measure_source;
  int adapted_width;
  int fitted_timeline_height; /* negative once the user has moved its edge */
  gboolean is_allocating;
  gboolean is_narrow;
  gboolean is_phone;
  gboolean shows_narrow_details;
};

G_DEFINE_FINAL_TYPE (StkWorkspace, stk_workspace, STK_TYPE_PANEL)

enum
{
  PROP_SHOWS_DETAILS = 1,
};

static GType (*const view_types[STK_N_VIEWS]) (void) = {
  [STK_VIEW_SUMMARY] = stk_summary_view_get_type,
  [STK_VIEW_SITES] = stk_sites_view_get_type,
  [STK_VIEW_HANDOFFS] = stk_handoffs_view_get_type,
  [STK_VIEW_WAITS] = stk_waits_view_get_type,
  [STK_VIEW_LOCKS] = stk_locks_view_get_type,
  [STK_VIEW_FLAME] = stk_flame_view_get_type,
  [STK_VIEW_TREE] = stk_tree_view_get_type,
  [STK_VIEW_FUNCTIONS] = stk_functions_view_get_type,
  [STK_VIEW_CHART] = stk_chart_view_get_type,
  [STK_VIEW_SIZES] = stk_sizes_view_get_type,
  [STK_VIEW_CHANGES] = stk_changes_view_get_type,
  [STK_VIEW_SOURCE] = stk_source_view_get_type,
  [STK_VIEW_PROCESSES] = stk_processes_view_get_type,
  [STK_VIEW_PROGRAMS] = stk_programs_view_get_type,
  [STK_VIEW_THREADS] = stk_threads_view_get_type,
  [STK_VIEW_MARKS] = stk_marks_view_get_type,
  [STK_VIEW_OUTPUT] = stk_output_view_get_type,
};

GtkWidget *
stk_workspace_get_view (StkWorkspace *self)
{
  return gtk_stack_get_visible_child (self->views);
}

static gboolean
shows_details (StkWorkspace *self)
{
  return self->is_narrow
             ? self->shows_narrow_details
             : g_settings_get_boolean (stk_installation_get_settings (), "show-details");
}

static void
update_details (StkWorkspace *self)
{
  StkViewFlags flags = stk_views[stk_panel_get_state (self)->view].flags;
  gboolean is_shown = shows_details (self) && (flags & STK_VIEW_USES_DETAILS) != 0;

  /* Not before the first layout, which has enough to do. */
  if (is_shown && self->adapted_width > 0 && adw_bin_get_child (ADW_BIN (self->details)) == NULL)
    adw_bin_set_child (ADW_BIN (self->details), g_object_new (stk_details_get_type (), NULL));
  gtk_widget_set_visible (self->details, is_shown);
  gtk_widget_set_visible (
      gtk_paned_get_start_child (self->timeline_paned),
      !(is_shown && self->is_phone)
          && stk_profile_has_tracks (stk_panel_get_state (self)->subject.profile));
  stk_widget_set_rows_stacked (GTK_WIDGET (self->views), self->is_phone);
  stk_view_bar_set_stacked (self->view_bar, self->is_phone);
  g_object_notify (G_OBJECT (self), "shows-details");
}

void
stk_workspace_toggle_details (StkWorkspace *self)
{
  if (self->is_narrow)
    self->shows_narrow_details = !self->shows_narrow_details;
  else
    g_settings_set_boolean (stk_installation_get_settings (), "show-details",
                            !shows_details (self));

  update_details (self);
}

static void
focus_view (StkWorkspace *self)
{
  GtkWidget *view = stk_workspace_get_view (self);

  if (gtk_widget_get_focus_child (view) == NULL && !gtk_widget_is_focus (view))
    gtk_widget_child_focus (view, GTK_DIR_TAB_FORWARD);
}

static void
show_view (StkWorkspace *self, StkViewId id)
{
  GtkWidget *previous = stk_workspace_get_view (self);
  GtkWidget *view = gtk_stack_get_child_by_name (self->views, stk_views[id].name);

  if (view == NULL)
    {
      view = g_object_new (view_types[id](), NULL);
      gtk_stack_add_named (self->views, view, stk_views[id].name);
    }
  if (previous == NULL || previous == view)
    return;

  /* GTK 4.8 leaks a widget that is hidden with the focus in it, if it happens twice in a frame. */
  if (gtk_widget_get_focus_child (GTK_WIDGET (self->views)) != NULL)
    gtk_root_set_focus (gtk_widget_get_root (previous), NULL);

  gtk_widget_set_visible (view, TRUE);
  gtk_stack_set_visible_child (self->views, view);
  /* Or GTK would restyle the rows of its tables whenever the focus moves. */
  gtk_widget_set_visible (previous, FALSE);
}

static void
refresh (StkPanel *panel)
{
  StkWorkspace *self = STK_WORKSPACE (panel);
  StkViewId view = stk_panel_get_state (self)->view;

  show_view (self, view);
  gtk_widget_set_visible (GTK_WIDGET (self->search_bar),
                          (stk_views[view].flags & STK_VIEW_USES_SEARCH) != 0);
  update_details (self);

  /* Keys then work on the view at once, unless the user is going through the sidebar. */
  if (gtk_widget_get_focus_child (GTK_WIDGET (self->sidebar)) == NULL)
    focus_view (self);
}

void
stk_workspace_start_search (StkWorkspace *self)
{
  StkDocument *document = stk_panel_get_document (self);
  const StkDocumentState *state = stk_panel_get_state (self);

  if (!gtk_widget_get_visible (GTK_WIDGET (self->search_bar)))
    {
      if (!stk_page_has_view (state->page, STK_VIEW_FLAME, &state->subject))
        stk_document_show_metric (document, NULL);
      stk_document_show_view (document, STK_VIEW_FLAME);
    }

  if (gtk_widget_get_visible (GTK_WIDGET (self->search_bar)))
    stk_search_bar_open (self->search_bar);
}

static int
get_timeline_height (StkWorkspace *self)
{
  return MIN (stk_canvas_get_wanted_height (self->timeline),
              (int) (gtk_widget_get_height (GTK_WIDGET (self)) * TIMELINE_SHARE));
}

static void
adapt (gpointer data)
{
  StkWorkspace *self = data;
  const int line = stk_widget_get_line_height (data);

  self->adapt_source = 0;
  self->adapted_width = gtk_widget_get_width (GTK_WIDGET (self));
  self->is_narrow = self->adapted_width < NARROW_LINES * line;
  self->is_phone = self->adapted_width < PHONE_LINES * line;
  gtk_orientable_set_orientation (GTK_ORIENTABLE (self->details_paned),
                                  self->is_phone ? GTK_ORIENTATION_VERTICAL
                                                 : GTK_ORIENTATION_HORIZONTAL);
  stk_sidebar_set_compact (self->sidebar, self->is_narrow);
  gtk_widget_set_size_request (
      self->details,
      self->is_phone ? -1
                     : MAX (MIN_DETAILS_LINES * line, (int) (self->adapted_width * DETAILS_SHARE)),
      self->is_phone ? gtk_widget_get_height (data) / 2 : -1);
  update_details (self);

  if (self->fitted_timeline_height >= 0)
    {
      int height = get_timeline_height (self);

      gtk_paned_set_position (self->timeline_paned, height);
      self->fitted_timeline_height = height;
    }
}

static void
schedule_adapting (StkWorkspace *self)
{
  /* Widgets may not be shown or hidden during a layout. */
  if (self->adapt_source == 0
      && (gtk_widget_get_width (GTK_WIDGET (self)) != self->adapted_width
          || (self->fitted_timeline_height >= 0
              && self->fitted_timeline_height != get_timeline_height (self))))
    self->adapt_source = g_idle_add_once (adapt, self);
}

/* A paned also moves its edge by itself, but only while it is laid out. */
static void
timeline_moved_cb (StkWorkspace *self)
{
  if (!self->is_allocating && gtk_widget_get_width (GTK_WIDGET (self)) > 0)
    self->fitted_timeline_height = -1;
}

static void
changed (StkPanel *panel, StkChange change)
{
  StkWorkspace *self = STK_WORKSPACE (panel);

  if ((change & STK_CHANGE_PROFILE) != 0)
    update_details (self);
}

static gboolean
measure_ahead (gpointer data)
{
  StkWorkspace *self = data;

  self->measure_source = 0;
  gtk_widget_measure (self->box, GTK_ORIENTATION_HORIZONTAL, -1, NULL, NULL, NULL, NULL);
  return G_SOURCE_REMOVE;
}

static void
stk_workspace_measure (GtkWidget *widget,
                       GtkOrientation orientation,
                       int for_size,
                       int *minimum,
                       int *natural,
                       int *minimum_baseline,
                       int *natural_baseline)
{
  StkWorkspace *self = STK_WORKSPACE (widget);

  /* It takes any size, and then adapts to it. GTK asks right after a change, and lays out and draws
   * in one go. Shaping the new text in between makes three short stalls of two long ones.
   */
  *minimum = *natural = 0;
  if (self->measure_source == 0)
    self->measure_source = g_idle_add_full (G_PRIORITY_HIGH_IDLE, measure_ahead, self, NULL);
}

static void
stk_workspace_size_allocate (GtkWidget *widget, int width, int height, int baseline)
{
  StkWorkspace *self = STK_WORKSPACE (widget);
  int least_width, least_height;

  gtk_widget_measure (self->box, GTK_ORIENTATION_HORIZONTAL, -1, &least_width, NULL, NULL, NULL);
  width = MAX (width, least_width);
  gtk_widget_measure (self->box, GTK_ORIENTATION_VERTICAL, width, &least_height, NULL, NULL, NULL);

  self->is_allocating = TRUE;
  gtk_widget_allocate (self->box, width, MAX (height, least_height), baseline, NULL);
  self->is_allocating = FALSE;
  schedule_adapting (self);
}

static void
focus_view_action (GtkWidget *widget, const char *name, GVariant *parameter)
{
  focus_view (STK_WORKSPACE (widget));
}

/* Whatever the focused widget had no use for: Escape goes back, one step at a time. */
static gboolean
escape_cb (GtkWidget *widget, GVariant *arguments, gpointer data)
{
  StkWorkspace *self = STK_WORKSPACE (widget);
  g_auto (GStrv) steps = stk_document_describe_steps (stk_panel_get_document (self));

  if (stk_search_bar_close (self->search_bar))
    focus_view (self);
  else if (stk_panel_get_state (self)->function != 0)
    stk_document_choose_function (stk_panel_get_document (self), 0);
  else if (steps[0] != NULL)
    gtk_widget_activate_action (widget, "win.back", NULL);

  return TRUE;
}

static void
stk_workspace_get_property (GObject *object, guint id, GValue *value, GParamSpec *spec)
{
  g_value_set_boolean (value, shows_details (STK_WORKSPACE (object)));
}

static void
stk_workspace_set_property (GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
  if (g_value_get_boolean (value) != shows_details (STK_WORKSPACE (object)))
    stk_workspace_toggle_details (STK_WORKSPACE (object));
}

static void
stk_workspace_dispose (GObject *object)
{
  g_clear_handle_id (&STK_WORKSPACE (object)->adapt_source, g_source_remove);
  g_clear_handle_id (&STK_WORKSPACE (object)->measure_source, g_source_remove);

  G_OBJECT_CLASS (stk_workspace_parent_class)->dispose (object);
}

static void
stk_workspace_class_init (StkWorkspaceClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  object_class->dispose = stk_workspace_dispose;
  object_class->get_property = stk_workspace_get_property;
  object_class->set_property = stk_workspace_set_property;
  widget_class->measure = stk_workspace_measure;
  widget_class->size_allocate = stk_workspace_size_allocate;
  STK_PANEL_CLASS (klass)->interests = STK_CHANGE_PLACE;
  STK_PANEL_CLASS (klass)->refresh = refresh;
  STK_PANEL_CLASS (klass)->changed = changed;

  g_object_class_install_property (
      object_class, PROP_SHOWS_DETAILS,
      g_param_spec_boolean ("shows-details", NULL, NULL, TRUE,
                            G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS));
  gtk_widget_class_install_property_action (widget_class, "workspace.details", "shows-details");
  gtk_widget_class_install_action (widget_class, "workspace.focus-view", NULL, focus_view_action);

  gtk_widget_class_add_binding (widget_class, GDK_KEY_Escape, 0, escape_cb, NULL);
  gtk_widget_class_add_binding_action (widget_class, GDK_KEY_f, 0, "win.focus", NULL);
  gtk_widget_class_add_binding_action (widget_class, GDK_KEY_m, 0, "win.hide", NULL);
  gtk_widget_class_add_binding_action (widget_class, GDK_KEY_d, 0, "win.drop", NULL);
  gtk_widget_class_add_binding_action (widget_class, GDK_KEY_r, 0, "win.fold-recursion", NULL);
  gtk_widget_class_add_binding_action (widget_class, GDK_KEY_l, 0, "win.collapse", NULL);
  gtk_widget_class_add_binding_action (widget_class, GDK_KEY_o, 0, "win.own-code", NULL);
  gtk_widget_class_add_binding_action (widget_class, GDK_KEY_i, 0, "win.invert", NULL);
  gtk_widget_class_add_binding_action (widget_class, GDK_KEY_s, 0, "win.show-source", NULL);
  gtk_widget_class_add_binding_action (widget_class, GDK_KEY_c, GDK_CONTROL_MASK, "win.copy-name",
                                       NULL);

  g_type_ensure (stk_sidebar_get_type ());
  g_type_ensure (stk_timeline_get_type ());
  g_type_ensure (stk_breadcrumbs_get_type ());
  g_type_ensure (stk_page_note_get_type ());
  g_type_ensure (stk_view_bar_get_type ());
  g_type_ensure (stk_search_bar_get_type ());
  gtk_widget_class_set_template_from_resource (widget_class, STK_RESOURCE ("workspace.ui"));
  gtk_widget_class_bind_template_child (widget_class, StkWorkspace, box);
  gtk_widget_class_bind_template_child (widget_class, StkWorkspace, view_bar);
  gtk_widget_class_bind_template_child (widget_class, StkWorkspace, sidebar);
  gtk_widget_class_bind_template_child (widget_class, StkWorkspace, search_bar);
  gtk_widget_class_bind_template_child (widget_class, StkWorkspace, details_paned);
  gtk_widget_class_bind_template_child (widget_class, StkWorkspace, timeline_paned);
  gtk_widget_class_bind_template_child (widget_class, StkWorkspace, timeline);
  gtk_widget_class_bind_template_child (widget_class, StkWorkspace, views);
  gtk_widget_class_bind_template_child (widget_class, StkWorkspace, details);
  gtk_widget_class_bind_template_callback (widget_class, timeline_moved_cb);
  gtk_widget_class_bind_template_callback (widget_class, schedule_adapting);
}

static void
stk_workspace_init (StkWorkspace *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
  gtk_widget_set_overflow (GTK_WIDGET (self), GTK_OVERFLOW_HIDDEN);
}
