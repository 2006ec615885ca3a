/* All that one window shows: the profile, the one selection, and where the user is.
 *
 * Widgets never talk to each other. They change the document, and follow its "changed" signal,
 * whose argument is the StkChange flags. Only the main thread may use it.
 */
#pragma once

#include "app/model/pages.h"
#include "app/model/time-range.h"
#include "app/model/tree-cache.h"

typedef enum
{
  STK_CHANGE_PROFILE = 1 << 0, /* a newer snapshot, or another baseline */
  STK_CHANGE_SCOPE = 1 << 1,   /* the selection's range or threads */
  STK_CHANGE_STACKS = 1 << 2,  /* its transforms */
  STK_CHANGE_METRIC = 1 << 3,  /* its metric or direction */
  STK_CHANGE_FUNCTION = 1 << 4,
  STK_CHANGE_SEARCH = 1 << 5,
  STK_CHANGE_PLACE = 1 << 6, /* the page or the view */
  STK_CHANGE_ZOOM = 1 << 7,  /* the stretch of time in sight */

  STK_CHANGE_EVENTS = STK_CHANGE_PROFILE | STK_CHANGE_SCOPE,
  STK_CHANGE_VALUES = STK_CHANGE_EVENTS | STK_CHANGE_STACKS | STK_CHANGE_METRIC,
} StkChange;

/* Read the fields freely; change them through the functions. */
typedef struct
{
  StkSubject subject;
  char *baseline_name;
  StkSelection *selection;
  StkFunctionId function; /* the chosen one, or 0 */
  StkLocationId location; /* the line of it that was asked for, or 0 */
  char *search;           /* empty for none */
  StkPageId page;
  StkViewId view;
  gboolean is_live; /* the profile still grows */
  StkTreeCache *trees;
  GStrv symbol_folders; /* where the user has said that binaries are; both may be NULL */
  char *sysroot;
} StkDocumentState;

#define STK_TYPE_DOCUMENT (stk_document_get_type ())
G_DECLARE_FINAL_TYPE (StkDocument, stk_document, STK, DOCUMENT, GObject)

/* Works out what is slow the first time and that views need at once. It is for a worker. */
StkProfile *stk_document_prepare_profile (StkProfile *profile);

StkDocument *stk_document_new (StkProfile *profile, gboolean is_live);
const StkDocumentState *stk_document_get_state (StkDocument *self);

void stk_document_set_binary_places (StkDocument *self, GStrv symbol_folders, const char *sysroot);

/* @profile is a later snapshot of the same recording. */
void stk_document_advance (StkDocument *self, StkProfile *profile, gboolean is_live);
/* Compares with @baseline and shows that page, or with NULL stops comparing. */
void stk_document_set_baseline (StkDocument *self, StkProfile *baseline, const char *name);

void stk_document_show_page (StkDocument *self, StkPageId page);
void stk_document_show_view (StkDocument *self, StkViewId view);
/* Goes to the page that has this metric, unless the present one has. */
void stk_document_show_metric (StkDocument *self, const char *name);

void stk_document_select (StkDocument *self, const StkSelection *selection);
void stk_document_select_range (StkDocument *self, gint64 from_ns, gint64 to_ns);
/* The same while a drag goes on: it is one step with the change before it. */
void stk_document_adjust_range (StkDocument *self, gint64 from_ns, gint64 to_ns);
/* Selects @threads alone, or with @extend adds or removes them. */
void stk_document_pick_threads (StkDocument *self,
                                const StkThreadId *threads,
                                guint n_threads,
                                gboolean extend);
/* Applies a transform to the chosen function. Without one, only folding works: on all functions. */
void stk_document_transform (StkDocument *self, StkTransformKind kind);

/* As in steps.h. */
GStrv stk_document_describe_steps (StkDocument *self);
void stk_document_undo_steps (StkDocument *self, guint first, guint end);
/* Undoes the last change of the steps, or with @forward makes it again. */
void stk_document_go_through_history (StkDocument *self, gboolean forward);

void stk_document_choose_function (StkDocument *self, StkFunctionId function);
/* The same for a function of @profile, which may be that of a comparison. */
void stk_document_choose_equivalent (StkDocument *self,
                                     const StkProfile *profile,
                                     StkFunctionId function);
/* Shows @function on @page's first view, with @selection. */
void stk_document_follow (StkDocument *self,
                          StkPageId page,
                          const StkSelection *selection,
                          StkFunctionId function);
/* Shows the source of @function, at @location unless that is 0. */
void stk_document_show_source (StkDocument *self, StkFunctionId function, StkLocationId location);
void stk_document_search (StkDocument *self, const char *text);

/* The time in sight. It is never empty, and until it is zoomed it grows with the profile. */
StkTimeRange stk_document_get_zoom (StkDocument *self);
void stk_document_set_zoom (StkDocument *self, StkTimeRange range);
/* Scales the time in sight by @factor about @pivot, then moves it by @shift. Both are fractions. */
void stk_document_move_zoom (StkDocument *self, double pivot, double factor, double shift);

/* Zooms to the selected range. Returns FALSE if there is none, or it is in sight already. */
gboolean stk_document_zoom_to_range (StkDocument *self);

/* Counts running queries. The "busy" signal tells when the first starts and the last ends. */
void stk_document_hold (StkDocument *self);
void stk_document_release (StkDocument *self);
gboolean stk_document_is_busy (StkDocument *self);
