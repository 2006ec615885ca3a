#include "config.h"

#include "app/model/wording.h"

#include <glib/gi18n.h>
#include <signal.h>

#include "analysis/query/units.h"
#include "base/arithmetic.h"

#define SIGNAL_STATUS 128

char *
stk_describe_amount (const StkMetric *metric, gint64 value)
{
  g_autofree char *amount = stk_format_value (value, metric->unit);

  return g_strconcat (metric->estimated && value != 0 ? "≈ " : "", amount, NULL);
}

char *
stk_describe_share (const StkMetric *metric, gint64 value, gint64 whole)
{
  g_autofree char *amount = stk_describe_amount (metric, value);
  g_autofree char *percent = stk_format_percent (value, whole);

  return g_strdup_printf ("%s (%s)", amount, percent);
}

static char *
describe_node_change (const StkCallTree *tree, StkNodeId node)
{
  g_autofree char *before = stk_describe_amount (tree->metric, tree->baseline[node]);
  g_autofree char *after = stk_describe_amount (tree->metric, tree->nodes[node].total);
  g_autofree char *change = stk_format_change (
      stk_subtract (tree->nodes[node].total, tree->baseline[node]), tree->metric->unit);

  return g_strdup_printf ("%s → %s (%s)", before, after, change);
}

char *
stk_describe_node_cost (const StkCallTree *tree, StkNodeId node)
{
  g_autofree char *total = NULL;
  g_autofree char *self = NULL;

  if (tree->baseline != NULL)
    return describe_node_change (tree, node);

  total =
      stk_describe_share (tree->metric, tree->nodes[node].total, tree->nodes[STK_NODE_ROOT].total);
  if (tree->inverted || tree->nodes[node].self == 0)
    return g_steal_pointer (&total);

  self = stk_describe_amount (tree->metric, tree->nodes[node].self);
  /* Translators: a cost with all that a function calls, and then without. */
  return g_strdup_printf (_ ("%1$s, self %2$s"), total, self);
}

char *
stk_describe_node_stack (const StkCallTree *tree, StkNodeId node)
{
  const guint depth = tree->nodes[node].depth;
  g_autofree const char **names = g_new0 (const char *, depth + 1);

  for (guint i = 0; i < depth; i++, node = tree->nodes[node].parent)
    names[tree->inverted ? depth - 1 - i : i] = stk_call_tree_get_name (tree, node);

  return g_strjoinv ("\n", (char **) names);
}

char *
stk_describe_exit (const StkProfile *profile)
{
  const char *text = stk_profile_get_property (profile, STK_PROPERTY_EXIT_STATUS);
  gint64 status = text != NULL ? g_ascii_strtoll (text, NULL, 10) : 0;

  /* These two are how a recording is stopped. */
  if (status <= 0 || status == SIGNAL_STATUS + SIGTERM || status == SIGNAL_STATUS + SIGINT)
    return NULL;

  if (status > SIGNAL_STATUS && status < SIGNAL_STATUS + NSIG)
    return g_strdup_printf (_ ("The program was ended by a signal: %s."),
                            g_strsignal ((int) status - SIGNAL_STATUS));

  return g_strdup_printf (_ ("The program exited with status %s."), text);
}
