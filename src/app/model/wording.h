/* Phrases that several widgets share. */
#pragma once

#include "analysis/trees/call-tree.h"

/* "412 ms", or "≈ 3 MiB" for an estimate. */
char *stk_describe_amount (const StkMetric *metric, gint64 value);
/* "412 ms (13 %)" */
char *stk_describe_share (const StkMetric *metric, gint64 value, gint64 whole);
/* A node's total and self, or in a comparison its change. */
char *stk_describe_node_cost (const StkCallTree *tree, StkNodeId node);
/* One name a line, the innermost first. */
char *stk_describe_node_stack (const StkCallTree *tree, StkNodeId node);
/* How the target ended if that was not well, or else NULL. */
char *stk_describe_exit (const StkProfile *profile);
