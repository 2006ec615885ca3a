/* Saving and exporting, and the question before an unsaved recording is closed. */
#include "config.h"

#include "app/window-private.h"

#include <glib/gi18n.h>
#include <string.h>

#include "app/recent-files.h"
#include "app/widgets/helpers.h"
#include "formats/export.h"

#define CAPTURE_FORMAT "stoker"
#define FORMAT_KEY "stk-export-format"

typedef struct
{
  const StkFormat *format;
  gboolean is_whole; /* it is saved, not exported */
  GFile *file;
  char *input_path;
  char *title;
} Destination;

static gpointer
write_file (const StkAnswer *asked, GCancellable *cancellable, GError **error)
{
  const Destination *destination = asked->parameters;
  g_autoptr (StkSelection) all = stk_selection_new (NULL);
  const char *path = g_file_peek_path (destination->file);
  StkExport export = {
    .profile = asked->profile,
    .selection = destination->is_whole ? all : asked->selection,
    .title = destination->title,
    .cancellable = cancellable,
    .full_command_lines = destination->is_whole,
  };

  if (path == NULL)
    g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_NOT_SUPPORTED,
                         _ ("Choose a folder on this computer."));
  else
    stk_export_to_path (destination->format, &export, path,
                        (const char *[]){ destination->input_path, NULL }, error);

  return NULL;
}

static void
free_destination (gpointer data)
{
  Destination *destination = data;

  g_object_unref (destination->file);
  g_free (destination->input_path);
  g_free (destination->title);
  g_free (destination);
}

static const StkQuestion question = { write_file, NULL, free_destination };

static void
discard_recording (StkWindow *self)
{
  if (self->is_unsaved && self->file != NULL)
    g_file_delete (self->file, NULL, NULL);
  self->is_unsaved = FALSE;
}

static void
written_cb (gpointer owner, StkAnswer *answer)
{
  StkWindow *self = owner;
  const Destination *destination = answer->parameters;
  g_autofree char *name = stk_file_get_display_name (destination->file);
  g_autofree char *message = g_strdup_printf (_ ("Saved “%s”"), name);

  if (answer->error != NULL)
    {
      self->closes_when_saved = self->closes_next = FALSE;
      stk_window_show_problem (self, _ ("Could Not Save"), answer->error->message);
      return;
    }

  if (destination->is_whole)
    {
      discard_recording (self);
      stk_window_set_source (self, destination->file, g_steal_pointer (&name));
      stk_recent_files_add (destination->file);
    }

  stk_widget_show_toast (GTK_WIDGET (self), message);
  stk_window_update (self);
  if (self->closes_when_saved)
    gtk_window_close (GTK_WINDOW (self));
}

static void
start_writing (StkWindow *self, const StkFormat *format, gboolean is_whole, GFile *file)
{
  Destination destination = {
    .format = format,
    .is_whole = is_whole,
    .file = g_object_ref (file),
    .input_path = self->file != NULL ? g_file_get_path (self->file) : NULL,
    .title = g_strdup (self->name),
  };

  stk_query_start (&self->saving, self->document, &question,
                   g_memdup2 (&destination, sizeof destination), written_cb, self);
  stk_window_update (self);
}

void
stk_window_save (StkWindow *self, GFile *file)
{
  start_writing (self, stk_format_find (CAPTURE_FORMAT), TRUE, file);
}

void
stk_window_export (StkWindow *self, const StkFormat *format, GFile *file)
{
  start_writing (self, format, FALSE, file);
}

static void
export_chosen (gpointer self, GFile *file)
{
  stk_window_export (self, g_object_get_data (self, FORMAT_KEY), file);
}

static void
save_and_close (gpointer owner, GFile *file)
{
  STK_WINDOW (owner)->closes_when_saved = TRUE;
  stk_window_save (owner, file);
}

static void
save_and_quit (gpointer owner, GFile *file)
{
  STK_WINDOW (owner)->closes_next = TRUE;
  save_and_close (owner, file);
}

static char *
suggest_name (StkWindow *self, const StkFormat *format)
{
  g_autofree char *stem =
      self->file != NULL ? stk_file_get_display_name (self->file) : g_strdup (self->name);
  char *extension = strrchr (stem, '.');

  if (extension != NULL && extension != stem)
    *extension = '\0';
  return g_strconcat (stem, format->extension, NULL);
}

void
stk_window_choose_destination (StkWindow *self, const StkFormat *format)
{
  g_autofree char *name =
      suggest_name (self, format != NULL ? format : stk_format_find (CAPTURE_FORMAT));
  StkFileChoice choice = { _ ("Save Capture"), GTK_FILE_CHOOSER_ACTION_SAVE, name };
  StkFileChosenFunc func =
      self->closes_when_saved ? save_and_close : (StkFileChosenFunc) stk_window_save;

  if (self->closes_when_saved && self->closes_next)
    func = save_and_quit;

  /* If the user cancels, the window stays. */
  self->closes_when_saved = self->closes_next = FALSE;
  if (format != NULL)
    {
      g_object_set_data (G_OBJECT (self), FORMAT_KEY, (gpointer) format);
      choice.title = _ ("Export Selection");
      func = export_chosen;
    }

  stk_compat_choose_file (GTK_WIDGET (self), &choice, func);
}

static void
close_response_cb (StkWindow *self, const char *response, GtkWindow *dialog)
{
  /* The dialog outlives this call, and the window may not. */
  gtk_window_set_transient_for (dialog, NULL);

  if (g_str_equal (response, "discard"))
    {
      stk_window_abandon_recording (self);
      discard_recording (self);
      for (GList *link = self->earlier_files; link != NULL; link = link->next)
        g_file_delete (link->data, NULL, NULL);
      gtk_window_close (GTK_WINDOW (self));
    }
  else if (g_str_equal (response, "save"))
    {
      self->closes_when_saved = TRUE;
      if (self->recording != NULL)
        stk_window_stop_recording (self);
      else
        stk_window_choose_destination (self, NULL);
    }
  else
    self->closes_next = FALSE;
}

gboolean
stk_window_confirm_close (StkWindow *self)
{
  AdwMessageDialog *dialog;

  if (self->saving.cancellable != NULL)
    {
      self->closes_when_saved = TRUE;
      return TRUE;
    }
  if (self->document == NULL || (!self->is_unsaved && self->recording == NULL))
    return FALSE;

  self->closes_when_saved = FALSE;
  dialog = ADW_MESSAGE_DIALOG (
      adw_message_dialog_new (GTK_WINDOW (self), _ ("Save the Recording?"), NULL));
  adw_message_dialog_format_body (dialog, _ ("The recording of “%s” is lost unless it is saved."),
                                  self->name);
  adw_message_dialog_add_responses (dialog, "cancel", _ ("_Cancel"), "discard", _ ("_Discard"),
                                    "save", _ ("_Save…"), NULL);
  adw_message_dialog_set_response_appearance (dialog, "discard", ADW_RESPONSE_DESTRUCTIVE);
  adw_message_dialog_set_response_appearance (dialog, "save", ADW_RESPONSE_SUGGESTED);
  adw_message_dialog_set_default_response (dialog, "save");
  adw_message_dialog_set_close_response (dialog, "cancel");
  g_signal_connect_object (dialog, "response", G_CALLBACK (close_response_cb), self,
                           G_CONNECT_SWAPPED);
  gtk_window_present (GTK_WINDOW (dialog));
  return TRUE;
}

void
stk_window_set_up_saving (StkWindow *self)
{
  const StkFormat *format;

  for (guint i = 0; (format = stk_format_get (i)) != NULL; i++)
    if (format->write != NULL)
      {
        g_autofree char *title = g_strconcat (_ (format->title), "…", NULL);

        stk_menu_add_choice (self->export_menu, title, "win.export",
                             g_variant_new_string (format->name));
      }
}
