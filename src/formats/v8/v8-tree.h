/* V8's tree of calls and the samples that point into it, in files of their own or in a trace. */
#pragma once

#include "formats/io/json.h"

typedef struct _StkV8Tree StkV8Tree;

StkV8Tree *stk_v8_tree_new (StkImport *import);
void stk_v8_tree_free (StkV8Tree *self);

/* The frame of a node, or 0 for "(root)". */
StkFrameId stk_v8_intern_frame (StkBuilder *builder, StkJson node);

/* Nodes may come in any order, and before or after their samples. */
void stk_v8_tree_add_node (StkV8Tree *self, gint64 id, StkFrameId frame);
void stk_v8_tree_set_parent (StkV8Tree *self, gint64 id, gint64 parent_id);
void stk_v8_tree_add_nodes (StkV8Tree *self, StkJson nodes);
/* Fails unless the node and all its callers have been added. */
gboolean stk_v8_tree_get_stack (StkV8Tree *self, gint64 id, StkStackId *stack);

void stk_v8_tree_add_sample (StkV8Tree *self, gint64 id, gint64 time_ns);
/* Each of @deltas, in microseconds, leads from the last sample that was added to the next. */
void stk_v8_tree_add_samples (StkV8Tree *self, StkJson ids, StkJson deltas);

/* Hands the samples to the builder, @origin_ns later than they were added. If @has_weights, each
 * lasts until the next in time, and the last until @end_ns.
 */
void stk_v8_tree_finish (
    StkV8Tree *self, StkThreadId thread, gint64 origin_ns, gint64 end_ns, gboolean has_weights);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkV8Tree, stk_v8_tree_free)
