/* Drives the real application inside the test's process, on an X server of its own. */
#pragma once

#include "app/widgets/canvas.h"
#include "app/widgets/table.h"
#include "app/window.h"
#include "profile/builder.h"
#include "support/support.h"

void harness_start (void);
void harness_stop (void);
GtkApplication *harness_get_application (void);
/* Adds a test after which all windows are destroyed. It is skipped without Xvfb and xdotool. */
void harness_add (const char *path, GTestFunc func);

/* Runs the main loop until @condition holds, and fails the test if that takes minutes. */
#define wait_until(condition)                                                                      \
  for (gint64 start_us = g_get_monotonic_time (); !(condition);)                                   \
  harness_iterate (start_us, G_STRLOC ": " #condition)

void harness_iterate (gint64 start_us, const char *what);
/* Waits until the window has all its answers and has drawn them. */
void settle (StkWindow *window);

/* These return a window that has settled. */
StkWindow *open_path (const char *path);
StkWindow *open_profile (StkBuilder *builder);
const char *write_profile (StkBuilder *builder, const char *name);
void resize (StkWindow *window, int width, int height);

const StkDocumentState *get_state (StkWindow *window);
/* Activates an action as a menu would, such as "win.page::cpu", and settles. */
void act (StkWindow *window, const char *detailed_action);
/* Shows each view of each page in turn, and returns how many there were. */
guint visit_all_views (StkWindow *window);

/* These look only at widgets that are on the screen, and return NULL if there is none. */
gpointer find_widget (gpointer root, const char *type_name);
gpointer find_text (gpointer root, const char *part);
StkTableView *find_table (gpointer root, const char *name);
/* A window other than a StkWindow, by its type's name. */
gpointer find_dialog (const char *type_name);

/* A row's cells between bars. It lasts until the next call. */
const char *get_row (StkWindow *window, const char *table, guint position, guint n_columns);
/* The selection's steps between bars. It lasts until the next call. */
const char *get_steps (StkWindow *window);
char *read_clipboard (StkWindow *window);

/* Real input through xdotool, whose commands @format gives. */
void send_input (gpointer window, const char *format, ...) G_GNUC_PRINTF (2, 3);
/* Moves the pointer to a place in @widget, then does @commands. */
void point_at (gpointer widget, double x, double y, const char *commands);
void press (gpointer root, const char *label);

/* Records @command to its end, in a window that has then settled. */
StkWindow *record (const char *const *command);
gboolean is_recording (StkWindow *window);
guint count_unsaved (void);
void close_and_answer (StkWindow *window, const char *button);
