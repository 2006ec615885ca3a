/* The panels around a page's view. Templates name them by their types. */
#pragma once

#include "app/widgets/canvas.h"

G_DECLARE_FINAL_TYPE (StkSidebar, stk_sidebar, STK, SIDEBAR, StkPanel)
G_DECLARE_FINAL_TYPE (StkTimeline, stk_timeline, STK, TIMELINE, StkCanvas)
G_DECLARE_FINAL_TYPE (StkBreadcrumbs, stk_breadcrumbs, STK, BREADCRUMBS, StkPanel)
G_DECLARE_FINAL_TYPE (StkPageNote, stk_page_note, STK, PAGE_NOTE, StkPanel)
G_DECLARE_FINAL_TYPE (StkViewBar, stk_view_bar, STK, VIEW_BAR, StkPanel)
G_DECLARE_FINAL_TYPE (StkSearchBar, stk_search_bar, STK, SEARCH_BAR, StkPanel)
G_DECLARE_FINAL_TYPE (StkDetails, stk_details, STK, DETAILS, StkPanel)
G_DECLARE_FINAL_TYPE (StkSourcePane, stk_source_pane, STK, SOURCE_PANE, StkPanel)
G_DECLARE_FINAL_TYPE (StkWorkspace, stk_workspace, STK, WORKSPACE, StkPanel)

/* A compact sidebar has only icons. */
void stk_sidebar_set_compact (StkSidebar *self, gboolean compact);

/* The source pane emits "line-chosen" when its cursor moves. Lines count from 1; 0 is none. */
guint stk_source_pane_get_line (StkSourcePane *self);
void stk_source_pane_show_line (StkSourcePane *self, guint line);

void stk_search_bar_open (StkSearchBar *self);
/* Returns whether it was open. */
gboolean stk_search_bar_close (StkSearchBar *self);

/* All that shows a document, below the window's header. */
void stk_workspace_start_search (StkWorkspace *self);
void stk_workspace_toggle_details (StkWorkspace *self);
/* The panel of the present view. */
GtkWidget *stk_workspace_get_view (StkWorkspace *self);

/* In a narrow window the views get a row to themselves. */
void stk_view_bar_set_stacked (StkViewBar *self, gboolean stacked);
