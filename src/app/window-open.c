/* Loading files into a window: as its capture, or as the one to compare with. */
#include "config.h"

#include "app/window-private.h"

#include <glib/gi18n.h>

#include "app/recent-files.h"
#include "app/widgets/helpers.h"
#include "formats/comparison.h"
#include "formats/load.h"

#define PROGRESS_INTERVAL_MS 50
#define PROGRESS_STEPS 1000

struct _StkLoadProgress
{
  GFile *file;
  GStrv symbol_folders;
  char *sysroot;
  gboolean downloads_symbols;
  int steps_done; /* atomic; negative if the size is not known */
};

static void
note_progress (guint64 done, guint64 total, gpointer data)
{
  StkLoadProgress *progress = data;

  g_atomic_int_set (&progress->steps_done,
                    total > 0 ? (int) (MIN (done, total) * PROGRESS_STEPS / total) : -1);
}

static gpointer
load (const StkAnswer *asked, GCancellable *cancellable, GError **error)
{
  StkLoadProgress *progress = asked->parameters;
  StkLoadOptions options = { .symbol_folders = (const char *const *) progress->symbol_folders,
                             .sysroot = progress->sysroot,
                             .debuginfod = progress->downloads_symbols,
                             .progress = note_progress,
                             .progress_data = progress };
  StkProfile *profile = stk_load_file (progress->file, &options, cancellable, error);

  return profile != NULL ? stk_document_prepare_profile (profile) : NULL;
}

static void
free_progress (gpointer data)
{
  StkLoadProgress *progress = data;

  g_object_unref (progress->file);
  g_strfreev (progress->symbol_folders);
  g_free (progress->sysroot);
  g_free (progress);
}

static const StkQuestion question = { load, (GDestroyNotify) stk_profile_unref, free_progress };

static gboolean
show_progress (gpointer data)
{
  StkWindow *self = data;
  int steps_done = g_atomic_int_get (&self->progress->steps_done);

  if (steps_done >= 0 && steps_done < PROGRESS_STEPS)
    gtk_progress_bar_set_fraction (self->progress_bar, (double) steps_done / PROGRESS_STEPS);
  else
    gtk_progress_bar_pulse (self->progress_bar);
  if (self->document == NULL)
    stk_window_prepare_workspace (self);

  return G_SOURCE_CONTINUE;
}

void
stk_window_cancel_loading (StkWindow *self)
{
  g_clear_handle_id (&self->progress_source, g_source_remove);
  self->progress = NULL;
  stk_query_cancel (&self->loading);
}

static void
start_loading (StkWindow *self, GFile *file, StkAnswerFunc func)
{
  stk_window_cancel_loading (self);
  self->progress = g_new0 (StkLoadProgress, 1);
  *self->progress =
      (StkLoadProgress){ g_object_ref (file), g_strdupv (self->symbol_folders),
                         g_strdup (self->sysroot), self->downloads_symbols && file == self->file };
  self->progress_source = g_timeout_add (PROGRESS_INTERVAL_MS, show_progress, self);
  stk_query_start (&self->loading, NULL, &question, self->progress, func, self);
  stk_window_update (self);
}

/* Returns the profile, or shows why there is none. */
static StkProfile *
finish_loading (StkWindow *self, StkAnswer *answer)
{
  stk_window_cancel_loading (self);
  if (answer->result == NULL)
    stk_window_show_problem (self, _ ("Could Not Open the File"), answer->error->message);

  return answer->result;
}

static void
capture_loaded_cb (gpointer owner, StkAnswer *answer)
{
  StkWindow *self = owner;
  StkProfile *profile = finish_loading (self, answer);
  g_autoptr (StkProfile) before = NULL;
  g_autoptr (StkProfile) after = NULL;
  g_autoptr (StkDocument) document = NULL;

  if (profile == NULL)
    return;

  before = stk_comparison_get_side (profile, STK_SIDE_BEFORE);
  after = stk_comparison_get_side (profile, STK_SIDE_AFTER);
  document = stk_document_new (after != NULL ? after : profile, FALSE);
  stk_document_set_binary_places (document, self->symbol_folders, self->sysroot);
  if (before != NULL)
    stk_document_set_baseline (document, before, _ ("the file's baseline"));
  stk_window_set_document (self, document);
  if (!self->is_unsaved)
    stk_recent_files_add (self->file);
}

static void
baseline_loaded_cb (gpointer owner, StkAnswer *answer)
{
  StkWindow *self = owner;
  StkProfile *baseline = finish_loading (self, answer);
  StkSubject subject = { stk_document_get_state (self->document)->subject.profile, baseline };
  g_autofree char *name =
      stk_file_get_display_name (((StkLoadProgress *) answer->parameters)->file);

  if (baseline == NULL)
    return;

  if (stk_page_choose_metric (STK_PAGE_COMPARE, NULL, &subject) != NULL)
    stk_document_set_baseline (self->document, baseline, name);
  else
    stk_window_show_problem (self, _ ("Could Not Compare"),
                             _ ("The two captures have no metric in common."));
}

static StkWindow *
find_window (GtkApplication *application, GFile *file)
{
  for (GList *link = gtk_application_get_windows (application); link != NULL; link = link->next)
    {
      StkWindow *window = link->data;

      if (STK_IS_WINDOW (window) && window->file != NULL && g_file_equal (window->file, file))
        return window;
    }

  return NULL;
}

StkWindow *
stk_window_open (GtkApplication *application, GFile *file)
{
  StkWindow *self = find_window (application, file);

  if (self == NULL)
    {
      self = stk_window_get_vacant (application);
      stk_window_set_source (self, file, stk_file_get_display_name (file));
      stk_window_show_progress (self, _ ("Opening…"));
      start_loading (self, file, capture_loaded_cb);
    }

  gtk_window_present (GTK_WINDOW (self));
  return self;
}

void
stk_window_compare (StkWindow *self, GFile *file)
{
  start_loading (self, file, baseline_loaded_cb);
}

static void
reload (StkWindow *self)
{
  if (self->file != NULL && self->recording == NULL)
    start_loading (self, self->file, capture_loaded_cb);
}

static void
symbols_chosen (gpointer owner, GFile *folder)
{
  StkWindow *self = owner;
  g_autoptr (GStrvBuilder) builder = g_strv_builder_new ();
  g_auto (GStrv) old = self->symbol_folders;

  if (old != NULL)
    g_strv_builder_addv (builder, (const char **) old);
  g_strv_builder_add_many (builder, g_file_peek_path (folder), NULL);
  self->symbol_folders = g_strv_builder_end (builder);
  reload (self);
}

static void
sysroot_chosen (gpointer owner, GFile *folder)
{
  StkWindow *self = owner;

  g_free (self->sysroot);
  self->sysroot = g_file_get_path (folder);
  reload (self);
}

void
stk_window_rename_frames (StkWindow *self, StkRemedyId remedy)
{
  const StkFileChoice choice = { _ (stk_remedies[remedy].title),
                                 GTK_FILE_CHOOSER_ACTION_SELECT_FOLDER };

  self->downloads_symbols |= remedy == STK_REMEDY_DEBUGINFOD;
  if (remedy == STK_REMEDY_DEBUGINFOD)
    reload (self);
  else
    stk_compat_choose_file (GTK_WIDGET (self), &choice,
                            remedy == STK_REMEDY_SYMBOLS ? symbols_chosen : sysroot_chosen);
}

static void
open_chosen (gpointer self, GFile *file)
{
  stk_window_open (gtk_window_get_application (self), file);
}

void
stk_window_choose_file (StkWindow *self)
{
  stk_compat_choose_file (
      GTK_WIDGET (self),
      &(StkFileChoice){ _ ("Open Captures"), GTK_FILE_CHOOSER_ACTION_OPEN, .takes_several = TRUE },
      open_chosen);
}

void
stk_window_choose_baseline (StkWindow *self)
{
  stk_compat_choose_file (
      GTK_WIDGET (self),
      &(StkFileChoice){ _ ("Compare With an Earlier Capture"), GTK_FILE_CHOOSER_ACTION_OPEN },
      (StkFileChosenFunc) stk_window_compare);
}

static gboolean
drop_cb (StkWindow *self, const GValue *value)
{
  for (GSList *link = g_value_get_boxed (value); link != NULL; link = link->next)
    open_chosen (self, link->data);

  return TRUE;
}

static void
update_recent_menu (StkWindow *self)
{
  g_autoptr (GArray) files = stk_recent_files_list ();

  g_menu_remove_all (self->recent_menu);
  for (guint i = 0; i < files->len; i++)
    {
      const StkRecentFile *file = &g_array_index (files, StkRecentFile, i);

      stk_menu_add_choice (self->recent_menu, file->name, "win.open-uri",
                           g_variant_new_string (file->uri));
    }
}

void
stk_window_set_up_opening (StkWindow *self)
{
  GtkDropTarget *target = gtk_drop_target_new (GDK_TYPE_FILE_LIST, GDK_ACTION_COPY);

  g_signal_connect_swapped (target, "drop", G_CALLBACK (drop_cb), self);
  gtk_widget_add_controller (GTK_WIDGET (self->stack), GTK_EVENT_CONTROLLER (target));

  g_signal_connect_swapped (adw_split_button_get_popover (self->open_button), "show",
                            G_CALLBACK (update_recent_menu), self);
}
