/* A window: the start page, then one capture that is loaded or recorded into it. */
#pragma once

#include "app/compat.h"
#include "app/model/document.h"
#include "app/model/recording.h"
#include "formats/format.h"

#define STK_TYPE_WINDOW (stk_window_get_type ())
G_DECLARE_FINAL_TYPE (StkWindow, stk_window, STK, WINDOW, AdwApplicationWindow)

StkWindow *stk_window_new (GtkApplication *application);
/* A window with no capture, which is new if there was none. */
StkWindow *stk_window_get_vacant (GtkApplication *application);

/* These present the window that they return: the one that has @file already, or a vacant one. */
StkWindow *stk_window_open (GtkApplication *application, GFile *file);
StkWindow *stk_window_record (GtkApplication *application, const StkRecordRequest *request);

/* Records into a window that has a capture, and at the end compares the two. */
void stk_window_record_again (StkWindow *self, const StkRecordRequest *request);

/* Closes the windows in turn. Each may ask about its unsaved recording, and Cancel ends it all. */
void stk_window_close_all (GtkApplication *application);

/* Compares the window's capture with the earlier one in @file. */
void stk_window_compare (StkWindow *self, GFile *file);
/* Writes the whole capture, after which the window stands for @file. */
void stk_window_save (StkWindow *self, GFile *file);
/* Writes the selection. */
void stk_window_export (StkWindow *self, const StkFormat *format, GFile *file);

/* NULL while there is no capture. */
StkDocument *stk_window_get_document (StkWindow *self);
/* Whether it is loading, saving or waiting for a query. */
gboolean stk_window_is_busy (StkWindow *self);
