/* A flame graph should look the same in the window and in a file. This is a flame graph's geometry,
 * colours and search, for the widget and the SVG writer alike.
 *
 * A position is a fraction of the root's width, from 0 to 1. The root lies at depth 0.
 */
#pragma once

#include "analysis/trees/call-tree.h"

typedef struct
{
  double start; /* the positions at the left and right edges */
  double end;
  double width;     /* in pixels */
  double min_width; /* narrower boxes are left out, and so are their children */
  guint32 first_depth;
  guint32 n_depths; /* 0 for all */
} StkFlameView;

typedef struct
{
  double x; /* in pixels, clipped to the view */
  double width;
  StkNodeId node;
  guint32 depth;
} StkFlameBox;

/* The StkFlameBox of each visible node, by depth and then from the left. */
GArray *stk_flame_layout (const StkCallTree *tree, const StkFlameView *view);
/* The node at a place, or STK_NODE_NONE. */
StkNodeId stk_flame_hit_test (const StkCallTree *tree, double position, guint32 depth);
/* The positions of a node's edges, to which a view can zoom. */
void stk_flame_get_extent (const StkCallTree *tree, StkNodeId node, double *start, double *end);

typedef struct
{
  float red; /* from 0 to 1 */
  float green;
  float blue;
} StkColor;

/* The user's code is orange, the runtime's grey, the kernel's red, and each library has a cool hue;
 * see palette.h, which also says what to call in a worker first. Functions differ a little. The
 * tree of a comparison is red where it grew and blue where it shrank. Black text can be read on
 * all colours, or white text if @dark.
 */
StkColor stk_flame_get_color (const StkCallTree *tree, StkNodeId node, gboolean dark);
StkColor stk_function_get_color (const StkProfile *profile, StkFunctionId function, gboolean dark);

typedef struct
{
  guint8 *matches; /* for each of the profile's functions */
  guint32 n_nodes; /* that match */
  gint64 total;    /* of the stacks with a match */
} StkFlameSearch;

/* Finds the names that contain @text, in any case, or match it as a regular expression. */
guint8 *stk_search_functions (const StkProfile *profile, const char *text);
StkFlameSearch *stk_flame_search_new (const StkCallTree *tree, const char *text);
void stk_flame_search_free (StkFlameSearch *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkFlameSearch, stk_flame_search_free)
