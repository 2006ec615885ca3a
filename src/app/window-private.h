/* What the parts of the window share: window.c, and window-actions, -open, -record and -save. */
#pragma once

#include "app/model/remedies.h"
#include "app/panes/panes.h"
#include "app/window.h"

typedef struct _StkLoadProgress StkLoadProgress;

struct _StkWindow
{
  AdwApplicationWindow parent_instance;

  GtkScrolledWindow *header_scroller;
  AdwWindowTitle *title;
  GtkWidget *search_button;
  AdwSplitButton *open_button;
  GtkWidget *record_button;
  GtkWidget *again_button;
  GtkWidget *stop_button;
  GtkSpinner *spinner;
  GMenu *main_menu;
  GMenu *recent_menu;
  GMenu *export_menu;
  AdwToastOverlay *toasts;
  GtkRevealer *banner;
  GtkLabel *banner_label;
  GtkStack *stack;
  AdwStatusPage *progress_page;
  GtkProgressBar *progress_bar;
  AdwStatusPage *problem_page;
  AdwBin *workspace_bin;
  GtkRevealer *recording_bar;
  GtkLabel *recording_label;
  GtkLabel *output_label;

  StkDocument *document;
  StkWorkspace *workspace;
  StkWorkspace *next_workspace; /* without a document yet, or NULL */
  GFile *file;
  char *name;
  gboolean is_unsaved;
  guint spinner_source;
  guint header_source;

  StkQuery loading;
  StkLoadProgress *progress; /* the loading query's */
  guint progress_source;
  GStrv symbol_folders; /* these three are what the user has given to name frames */
  char *sysroot;
  gboolean downloads_symbols;

  StkRecording *recording;
  guint recording_source;
  StkRecordRequest *request; /* of the last recording, or NULL */
  StkDocument *last_run;     /* while the command is recorded again */
  char *last_run_name;
  gboolean is_remedy;   /* the program is the same then, so there is nothing to compare */
  GList *earlier_files; /* of unsaved runs before this one */

  StkQuery saving;
  gboolean closes_when_saved;
  gboolean closes_next; /* the other windows follow it */
};

/* window.c */
void stk_window_set_document (StkWindow *self, StkDocument *document);
/* Takes @name. */
void stk_window_set_source (StkWindow *self, GFile *file, char *name);
void stk_window_show_start (StkWindow *self);
void stk_window_show_progress (StkWindow *self, const char *title);
/* On a page of its own if there is no capture, or else in a banner. */
void stk_window_show_problem (StkWindow *self, const char *title, const char *text);
/* Brings the title, the header and the actions up to date. */
void stk_window_update (StkWindow *self);

/* window-actions.c */
void stk_window_add_actions (StkWindow *self);
void stk_window_update_actions (StkWindow *self);

/* window-open.c */
void stk_window_set_up_opening (StkWindow *self);
void stk_window_choose_file (StkWindow *self);
void stk_window_choose_baseline (StkWindow *self);
void stk_window_cancel_loading (StkWindow *self);
/* Loads the file anew, with a remedy that names frames. */
void stk_window_rename_frames (StkWindow *self, StkRemedyId remedy);

/* window-record.c */
void stk_window_record_example (StkWindow *self);
/* Records the same again, or where that is not known asks what. STK_N_REMEDIES changes nothing. */
void stk_window_repeat_recording (StkWindow *self, StkRemedyId remedy);
void stk_window_stop_recording (StkWindow *self);
void stk_window_abandon_recording (StkWindow *self);

/* window-save.c */
void stk_window_set_up_saving (StkWindow *self);
/* A NULL @format is for saving. */
void stk_window_choose_destination (StkWindow *self, const StkFormat *format);
/* Returns TRUE if the window must stay open for now. */
gboolean stk_window_confirm_close (StkWindow *self);
/* Builds the next document's widgets now, so that showing it stalls less. */
void stk_window_prepare_workspace (StkWindow *self);
