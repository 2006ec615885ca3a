/* Some profilers keep no stacks, only what each function cost by itself and in each of its callees.
 * Every view needs stacks, so this makes some up: a function's cost is shared among its callers'
 * stacks in proportion, as gprof does. Each function's self and total come out exact. Which stack
 * bore them is an estimate, and the profile gets a notice that says so.
 */
#pragma once

#include "formats/io/import.h"

typedef struct _StkCallGraph StkCallGraph;

StkCallGraph *stk_call_graph_new (StkImport *import);
void stk_call_graph_free (StkCallGraph *self);

/* An arc stands for the calls from a @place to @callee, or, if that is 0, for the place's own cost.
 * Calls whose caller is not known have the place 0.
 */
guint32 stk_call_graph_intern_arc (StkCallGraph *self, StkLocationId place, StkFunctionId callee);
void stk_call_graph_add_cost (StkCallGraph *self, guint32 arc, StkColumnId column, gint64 cost);
/* They become the metric "calls". */
void stk_call_graph_add_calls (StkCallGraph *self, guint32 arc, gint64 n_calls);
/* Arcs count mutual recursion several times over, so a file of one metric that knows a function's
 * total should say so.
 */
void stk_call_graph_set_total (StkCallGraph *self, StkFunctionId function, gint64 total);

/* Adds the stacks and their values to the builder. */
gboolean stk_call_graph_finish (StkCallGraph *self, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkCallGraph, stk_call_graph_free)
