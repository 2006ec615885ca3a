#include "analysis/trees/flame.h"

#include <math.h>

#include "analysis/query/names.h"
#include "analysis/query/origin.h"
#include "analysis/trees/palette.h"
#include "base/arithmetic.h"
#include "base/hash-index.h"

typedef struct
{
  StkNodeId node;
  double start; /* in units of weight */
} Placed;

GArray *
stk_flame_layout (const StkCallTree *tree, const StkFlameView *view)
{
  g_autoptr (GArray) queue = g_array_new (FALSE, FALSE, sizeof (Placed));
  GArray *boxes = g_array_new (FALSE, FALSE, sizeof (StkFlameBox));
  double left = view->start * (double) tree->nodes[0].weight;
  double right = view->end * (double) tree->nodes[0].weight;
  guint64 end_depth =
      view->n_depths > 0 ? (guint64) view->first_depth + view->n_depths : G_MAXUINT64;
  double scale;

  if (!(right > left && view->width > 0))
    return boxes;

  scale = view->width / (right - left);
  g_array_append_vals (queue, &(Placed){ STK_NODE_ROOT, 0 }, 1);
  for (guint i = 0; i < queue->len; i++)
    {
      Placed placed = g_array_index (queue, Placed, i);
      const StkNode *node = &tree->nodes[placed.node];
      double x = MAX (0, (placed.start - left) * scale);
      double end_x = MIN (view->width, (placed.start + (double) node->weight - left) * scale);
      StkFlameBox box = { x, end_x - x, placed.node, node->depth };

      if (node->depth >= view->first_depth && box.width > 0)
        g_array_append_val (boxes, box);
      if (node->depth + 1 >= end_depth)
        continue;

      for (guint32 n = 0; n < node->n_children && placed.start < right; n++)
        {
          double weight = (double) tree->nodes[node->first_child + n].weight;

          if (weight * scale < view->min_width)
            break;
          placed.node = node->first_child + n;
          if (placed.start + weight > left)
            g_array_append_val (queue, placed);
          placed.start += weight;
        }
    }
  return boxes;
}

StkNodeId
stk_flame_hit_test (const StkCallTree *tree, double position, guint32 depth)
{
  double offset = position * (double) tree->nodes[0].weight;
  StkNodeId id = STK_NODE_ROOT;

  if (!(offset >= 0 && offset < (double) tree->nodes[0].weight))
    return STK_NODE_NONE;

  while (tree->nodes[id].depth < depth)
    {
      StkNodeId end = tree->nodes[id].first_child + tree->nodes[id].n_children;

      for (id = tree->nodes[id].first_child; id < end && offset >= (double) tree->nodes[id].weight;
           id++)
        offset -= (double) tree->nodes[id].weight;
      if (id == end)
        return STK_NODE_NONE;
    }
  return id;
}

void
stk_flame_get_extent (const StkCallTree *tree, StkNodeId node, double *start, double *end)
{
  gint64 whole = tree->nodes[0].weight;
  gint64 before = 0;

  for (StkNodeId id = node; id != STK_NODE_ROOT; id = tree->nodes[id].parent)
    for (StkNodeId other = tree->nodes[tree->nodes[id].parent].first_child; other < id; other++)
      stk_accumulate (&before, tree->nodes[other].weight);

  *start = stk_fraction (before, whole);
  *end = whole != 0 ? stk_fraction (stk_add (before, tree->nodes[node].weight), whole) : 1;
}

static float
encode_srgb (double linear)
{
  linear = CLAMP (linear, 0, 1);
  return (float) (linear < 0.0031308 ? 12.92 * linear : 1.055 * pow (linear, 1 / 2.4) - 0.055);
}

/* In Oklab equal lightness looks equal at every hue, so text is as legible on each. */
static StkColor
from_oklch (double lightness, double chroma, double hue_degrees)
{
  double a = chroma * cos (hue_degrees * G_PI / 180);
  double b = chroma * sin (hue_degrees * G_PI / 180);
  double l = pow (lightness + 0.3963377774 * a + 0.2158037573 * b, 3);
  double m = pow (lightness - 0.1055613458 * a - 0.0638541728 * b, 3);
  double s = pow (lightness - 0.0894841775 * a - 1.2914855480 * b, 3);

  return (StkColor){ encode_srgb (4.0767416621 * l - 3.3077115913 * m + 0.2309699292 * s),
                     encode_srgb (-1.2684380046 * l + 2.6097574011 * m - 0.3413193965 * s),
                     encode_srgb (-0.0041960863 * l - 0.7034186147 * m + 1.7076147010 * s) };
}

static double
hash_to_fraction (const char *text, gsize length)
{
  return (double) (stk_hash_bytes (text, length) % 1024) / 1024;
}

static StkColor
get_grey (gboolean dark)
{
  return from_oklch (dark ? 0.42 : 0.88, 0, 0);
}

StkColor
stk_function_get_color (const StkProfile *profile, StkFunctionId function, gboolean dark)
{
  const char *name = stk_function_get_plain_name (profile, function);
  double variation = hash_to_fraction (name, strnlen (name, 256));
  double base = dark ? 0.44 : 0.80;
  guint shade;

  if (function == 0 || (profile->functions[function].flags & STK_FUNCTION_PSEUDO))
    return get_grey (dark);

  switch (stk_function_get_origin (profile, function))
    {
    case STK_ORIGIN_USER:
      return from_oklch (base + 0.03 + 0.04 * variation, dark ? 0.105 : 0.135, 62 + 26 * variation);
    case STK_ORIGIN_KERNEL:
      return from_oklch (base + 0.05 * variation, 0.075, 15);
    case STK_ORIGIN_LIBRARY:
      shade = stk_library_shades_get (profile)[function];
      return from_oklch (base + (shade < STK_N_LIBRARY_HUES ? 0.03 : -0.07) + 0.03 * variation,
                         0.08, 135 + 32 * (shade % STK_N_LIBRARY_HUES));
    default:
      return from_oklch (base + 0.06 * variation, 0.015, 250);
    }
}

static StkColor
get_change_color (gint64 before, gint64 after, gboolean dark)
{
  double change = stk_fraction (stk_subtract (after, before),
                                MAX (stk_magnitude (before), stk_magnitude (after)));
  double strength = sqrt (MIN (fabs (change), 1));

  return from_oklch (dark ? 0.40 + 0.10 * strength : 0.91 - 0.19 * strength, 0.15 * strength,
                     change > 0 ? 25 : 255);
}

StkColor
stk_flame_get_color (const StkCallTree *tree, StkNodeId node, gboolean dark)
{
  if (tree->baseline != NULL)
    return get_change_color (tree->baseline[node], tree->nodes[node].total, dark);
  if (node == STK_NODE_ROOT)
    return get_grey (dark);
  return stk_function_get_color (tree->profile, tree->nodes[node].function, dark);
}

guint8 *
stk_search_functions (const StkProfile *profile, const char *text)
{
  g_autofree char *valid = g_utf8_make_valid (text, -1);
  g_autofree char *escaped = g_regex_escape_string (valid, -1);
  GRegexCompileFlags flags = G_REGEX_CASELESS | G_REGEX_OPTIMIZE;
  g_autoptr (GRegex) literal = g_regex_new (escaped, flags, 0, NULL);
  g_autoptr (GRegex) pattern =
      g_str_equal (valid, escaped) ? NULL : g_regex_new (valid, flags, 0, NULL);
  guint8 *matches = g_new0 (guint8, profile->n_functions);

  /* A pattern that is still being typed, such as "a|", would match everything. */
  if (pattern != NULL && g_regex_match (pattern, "", 0, NULL))
    g_clear_pointer (&pattern, g_regex_unref);

  for (StkFunctionId function = 0; function < profile->n_functions && *text != '\0'; function++)
    {
      const char *name = stk_function_get_name (profile, function);

      matches[function] = (literal != NULL && g_regex_match (literal, name, 0, NULL))
                          || (pattern != NULL && g_regex_match (pattern, name, 0, NULL));
    }
  return matches;
}

StkFlameSearch *
stk_flame_search_new (const StkCallTree *tree, const char *text)
{
  g_autofree guint8 *covered = g_new0 (guint8, tree->n_nodes);
  StkFlameSearch *self = g_new0 (StkFlameSearch, 1);

  self->matches = stk_search_functions (tree->profile, text);
  for (StkNodeId id = 1; id < tree->n_nodes; id++)
    {
      const StkNode *node = &tree->nodes[id];
      gboolean is_match = self->matches[node->function];

      self->n_nodes += is_match;
      covered[id] = is_match || covered[node->parent];
      if (is_match && !covered[node->parent])
        stk_accumulate (&self->total, node->total);
    }
  return self;
}

void
stk_flame_search_free (StkFlameSearch *self)
{
  g_free (self->matches);
  g_free (self);
}
