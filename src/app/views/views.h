/* The panels that show a page, one for each StkViewId. */
#pragma once

#include <glib-object.h>

GType stk_summary_view_get_type (void);
GType stk_sites_view_get_type (void);
GType stk_handoffs_view_get_type (void);
GType stk_locks_view_get_type (void);
GType stk_flame_view_get_type (void);
GType stk_tree_view_get_type (void);
GType stk_functions_view_get_type (void);
GType stk_chart_view_get_type (void);
GType stk_waits_view_get_type (void);
GType stk_sizes_view_get_type (void);
GType stk_changes_view_get_type (void);
GType stk_source_view_get_type (void);
GType stk_processes_view_get_type (void);
GType stk_programs_view_get_type (void);
GType stk_threads_view_get_type (void);
GType stk_marks_view_get_type (void);
GType stk_output_view_get_type (void);
