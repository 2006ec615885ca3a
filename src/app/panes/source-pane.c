/* The chosen function's source file, with the cost of each line in the gutter. */
#include "config.h"

#include "app/panes/panes.h"

#include <glib/gi18n.h>
#include <gtksourceview/gtksource.h>

#include "analysis/trees/functions.h"
#include "app/model/installation.h"
#include "app/model/source-file.h"
#include "app/model/wording.h"
#include "app/widgets/helpers.h"
#include "app/widgets/painter.h"
#include "base/arithmetic.h"

#define N_HEAT_LEVELS 5
#define STEADY_FRAMES 5
#define MAX_SOURCE_FOLDERS 20

struct _StkSourcePane
{
  StkPanel parent_instance;

  GtkStack *stack;
  GtkLabel *file_label;
  GtkWidget *changed_label;
  GtkTextView *view;
  GtkSourceBuffer *buffer;
  GtkLabel *problem_label;

  GtkSourceGutterRendererText *gutter;
  GtkTextTag *heat_tags[N_HEAT_LEVELS];
  double text_height;
  guint n_steady_frames;
};

G_DEFINE_FINAL_TYPE (StkSourcePane, stk_source_pane, STK_TYPE_PANEL)

typedef struct
{
  StkFunctionDetails *details;
  const char *path;    /* as the profile has it; may be empty */
  StkSourceFile *file; /* NULL if it was not found */
  GHashTable *costs;   /* line number to StkLineCost, for that file */
} Result;

/* The manager reads every language's file when first asked. The main thread leaves it alone until
 * it has an answer, which is after this.
 */
static gpointer
list_languages (gpointer unused)
{
  gtk_source_language_manager_get_language_ids (gtk_source_language_manager_get_default ());
  return NULL;
}

static gpointer
compute (const StkAnswer *asked, GCancellable *cancellable, GError **error)
{
  StkFunctionDetails *details = stk_function_details_new (asked->profile, asked->selection,
                                                          asked->function, cancellable, error);
  static GOnce listed = G_ONCE_INIT;
  Result *result;

  if (details == NULL)
    return NULL;

  result = g_new0 (Result, 1);
  result->details = details;
  result->path = asked->profile->strings[details->file];
  result->costs = g_hash_table_new (NULL, NULL);
  if (details->file != 0)
    result->file = stk_source_file_find (result->path, asked->parameters);
  if (result->file != NULL)
    g_once (&listed, list_languages, NULL);

  for (guint i = 0; i < details->lines->len; i++)
    {
      StkLineCost *cost = &g_array_index (details->lines, StkLineCost, i);

      if (cost->file == details->file && cost->line > 0 && cost->line <= G_MAXINT)
        g_hash_table_insert (result->costs, GUINT_TO_POINTER (cost->line), cost);
    }

  return result;
}

static void
free_result (gpointer data)
{
  Result *result = data;

  stk_function_details_free (result->details);
  g_clear_pointer (&result->file, stk_source_file_free);
  g_hash_table_unref (result->costs);
  g_free (result);
}

static const StkQuestion question = { compute, free_result, (GDestroyNotify) g_strfreev,
                                      STK_TURN_AFTER };

static void
refresh (StkPanel *self)
{
  char **folders;

  g_settings_get (stk_installation_get_settings (), "source-folders", "^aay", &folders);
  stk_panel_ask (self, folders);
}

static void
query_gutter_cb (StkSourcePane *self, GtkSourceGutterLines *lines, guint line)
{
  const Result *result = stk_panel_get_result (self);
  const StkLineCost *cost =
      result != NULL ? g_hash_table_lookup (result->costs, GUINT_TO_POINTER (line + 1)) : NULL;
  g_autofree char *text =
      cost != NULL ? stk_describe_amount (result->details->metric, cost->total) : g_strdup ("");
  g_autofree char *markup = g_markup_printf_escaped (
      "<span color='%s'>%s</span>", stk_style_is_dark () ? "#ffbe6f" : "#a34a00", text);

  gtk_source_gutter_renderer_text_set_markup (self->gutter, markup, -1);
}

/* Tints the lines by their cost. Returns the hottest, or NULL. */
static const StkLineCost *
mark_lines (StkSourcePane *self, const Result *result)
{
  GtkTextBuffer *buffer = GTK_TEXT_BUFFER (self->buffer);
  const StkLineCost *hottest = NULL;
  GtkTextIter start, end;
  GHashTableIter iter;
  gpointer value;

  gtk_text_buffer_get_bounds (buffer, &start, &end);
  for (guint level = 0; level < N_HEAT_LEVELS; level++)
    gtk_text_buffer_remove_tag (buffer, self->heat_tags[level], &start, &end);

  g_hash_table_iter_init (&iter, result->costs);
  while (g_hash_table_iter_next (&iter, NULL, &value))
    {
      const StkLineCost *cost = value;
      double level = stk_fraction (cost->total, result->details->cost.total) * N_HEAT_LEVELS;

      if (hottest == NULL || cost->total > hottest->total)
        hottest = cost;
      if (!gtk_text_buffer_get_iter_at_line (buffer, &start, (int) cost->line - 1))
        continue;

      end = start;
      gtk_text_iter_forward_line (&end);
      gtk_text_buffer_apply_tag (buffer, self->heat_tags[(int) CLAMP (level, 0, N_HEAT_LEVELS - 1)],
                                 &start, &end);
    }

  return hottest;
}

/* A text view measures its lines bit by bit, so a line's place is known only once that has ended.
 */
static gboolean
keep_cursor_in_sight (GtkWidget *widget, GdkFrameClock *clock, gpointer data)
{
  StkSourcePane *self = STK_SOURCE_PANE (widget);
  GtkTextBuffer *buffer = GTK_TEXT_BUFFER (self->buffer);
  GtkAdjustment *scroll = gtk_scrollable_get_vadjustment (GTK_SCROLLABLE (self->view));
  GtkTextIter cursor;
  int y;

  gtk_text_buffer_get_iter_at_mark (buffer, &cursor, gtk_text_buffer_get_insert (buffer));
  gtk_text_view_get_line_yrange (self->view, &cursor, &y, NULL);
  gtk_adjustment_set_value (scroll, y - gtk_adjustment_get_page_size (scroll) * 0.45);

  self->n_steady_frames =
      gtk_adjustment_get_upper (scroll) == self->text_height ? self->n_steady_frames + 1 : 0;
  self->text_height = gtk_adjustment_get_upper (scroll);
  return self->n_steady_frames < STEADY_FRAMES;
}

static void
scroll_to_line (StkSourcePane *self, guint line)
{
  GtkTextBuffer *buffer = GTK_TEXT_BUFFER (self->buffer);
  GtkTextIter place;

  gtk_text_buffer_get_iter_at_line (buffer, &place, (int) line - 1);
  gtk_text_buffer_place_cursor (buffer, &place);
  self->n_steady_frames = 0;
  gtk_widget_add_tick_callback (GTK_WIDGET (self), keep_cursor_in_sight, NULL, NULL);
}

static void
show_file (StkSourcePane *self, const StkAnswer *answer, const StkAnswer *previous)
{
  const Result *result = answer->result;
  const Result *old = previous != NULL ? previous->result : NULL;
  const gint64 started_at_us = answer->profile->info.started_at_us;
  gboolean is_same =
      old != NULL && old->file != NULL && g_str_equal (old->file->text, result->file->text);
  g_autofree char *path = g_filename_display_name (result->file->path);
  const StkLineCost *hottest;

  if (!is_same)
    {
      gtk_text_buffer_set_text (GTK_TEXT_BUFFER (self->buffer), result->file->text, -1);
      gtk_source_buffer_set_language (self->buffer,
                                      gtk_source_language_manager_guess_language (
                                          gtk_source_language_manager_get_default (), path, NULL));
    }

  stk_label_take_text (self->file_label, g_path_get_basename (path));
  gtk_widget_set_tooltip_text (GTK_WIDGET (self->file_label), path);
  gtk_widget_set_visible (self->changed_label,
                          started_at_us != 0 && result->file->modified_at_us > started_at_us);
  gtk_widget_set_size_request (
      GTK_WIDGET (self->gutter),
      stk_widget_get_text_width (self->view,
                                 result->details->metric->estimated ? "≈ 99.9 MiB " : "99.9 MiB ",
                                 STK_TEXT_BOLD),
      -1);
  gtk_widget_queue_draw (GTK_WIDGET (self->gutter));
  gtk_stack_set_visible_child_name (self->stack, "source");

  hottest = mark_lines (self, result);
  if (hottest != NULL && (!is_same || previous->function != answer->function))
    scroll_to_line (self, hottest->line);
}

static void
answered (StkPanel *panel, StkAnswer *answer, StkAnswer *previous)
{
  StkSourcePane *self = STK_SOURCE_PANE (panel);
  const Result *result = answer->result;
  if (result == NULL || *result->path == '\0')
    return;

  if (result->file != NULL)
    {
      show_file (self, answer, previous);
      return;
    }

  stk_label_take_text (self->problem_label,
                       g_strdup_printf (_ ("“%s” was not found."), result->path));
  gtk_stack_set_visible_child_name (self->stack, "problem");
}

static void
located_cb (gpointer self, GFile *file)
{
  GSettings *settings = stk_installation_get_settings ();
  const Result *result = stk_panel_get_result (self);
  g_autoptr (GStrvBuilder) builder = g_strv_builder_new ();
  g_autofree char *root = NULL;
  g_auto (GStrv) old = NULL;
  g_auto (GStrv) folders = NULL;

  if (result == NULL || g_file_peek_path (file) == NULL)
    return;

  root = stk_source_file_get_root (result->path, g_file_peek_path (file));
  g_strv_builder_add (builder, root);
  g_settings_get (settings, "source-folders", "^aay", &old);
  for (guint i = 0; old[i] != NULL && i < MAX_SOURCE_FOLDERS; i++)
    if (!g_str_equal (old[i], root))
      g_strv_builder_add (builder, old[i]);

  folders = g_strv_builder_end (builder);
  g_settings_set (settings, "source-folders", "^aay", folders);
}

static void
locate_cb (GtkWidget *self)
{
  stk_compat_choose_file (
      self, &(StkFileChoice){ _ ("Locate Source File"), GTK_FILE_CHOOSER_ACTION_OPEN }, located_cb);
}

static void
update_style (StkSourcePane *self)
{
  gtk_source_buffer_set_style_scheme (self->buffer,
                                      gtk_source_style_scheme_manager_get_scheme (
                                          gtk_source_style_scheme_manager_get_default (),
                                          stk_style_is_dark () ? "Adwaita-dark" : "Adwaita"));
}

static void
stk_source_pane_class_init (StkSourcePaneClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  STK_PANEL_CLASS (klass)->interests = STK_CHANGE_VALUES | STK_CHANGE_FUNCTION;
  STK_PANEL_CLASS (klass)->question = &question;
  STK_PANEL_CLASS (klass)->refresh = refresh;
  STK_PANEL_CLASS (klass)->answered = answered;

  gtk_source_language_manager_get_default ();
  gtk_widget_class_set_layout_manager_type (widget_class, GTK_TYPE_BIN_LAYOUT);
  gtk_widget_class_set_template_from_resource (widget_class, STK_RESOURCE ("source-pane.ui"));
  gtk_widget_class_bind_template_child (widget_class, StkSourcePane, stack);
  gtk_widget_class_bind_template_child (widget_class, StkSourcePane, file_label);
  gtk_widget_class_bind_template_child (widget_class, StkSourcePane, changed_label);
  gtk_widget_class_bind_template_child (widget_class, StkSourcePane, view);
  gtk_widget_class_bind_template_child (widget_class, StkSourcePane, buffer);
  gtk_widget_class_bind_template_child (widget_class, StkSourcePane, problem_label);
  gtk_widget_class_bind_template_callback (widget_class, locate_cb);
}

static void
stk_source_pane_init (StkSourcePane *self)
{
  g_type_ensure (GTK_SOURCE_TYPE_VIEW);
  gtk_widget_init_template (GTK_WIDGET (self));

  for (guint level = 0; level < N_HEAT_LEVELS; level++)
    self->heat_tags[level] = gtk_text_buffer_create_tag (
        GTK_TEXT_BUFFER (self->buffer), NULL, "paragraph-background-rgba",
        &(GdkRGBA){ 1, 0.47f, 0, 0.07f * (float) (level + 1) }, NULL);

  self->gutter =
      g_object_new (GTK_SOURCE_TYPE_GUTTER_RENDERER_TEXT, "xalign", 1.0, "xpad", 4, NULL);
  g_signal_connect_swapped (self->gutter, "query-data", G_CALLBACK (query_gutter_cb), self);
  gtk_source_gutter_insert (
      gtk_source_view_get_gutter (GTK_SOURCE_VIEW (self->view), GTK_TEXT_WINDOW_LEFT),
      GTK_SOURCE_GUTTER_RENDERER (self->gutter), -100);

  g_signal_connect_object (stk_installation_get_settings (), "changed::source-folders",
                           G_CALLBACK (stk_panel_refresh), self, G_CONNECT_SWAPPED);
  g_signal_connect_object (adw_style_manager_get_default (), "notify::dark",
                           G_CALLBACK (update_style), self, G_CONNECT_SWAPPED);
  update_style (self);
}
