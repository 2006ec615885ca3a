#include "config.h"

#include "app/model/searched-tree.h"

const StkQuestion stk_searched_tree_question = { stk_searched_tree_new, stk_searched_tree_free,
                                                 NULL, STK_TURN_FIRST };

gpointer
stk_searched_tree_new (const StkAnswer *asked, GCancellable *cancellable, GError **error)
{
  StkCallTree *tree = stk_answer_get_tree (asked, cancellable, error);
  StkSearchedTree *self;

  if (tree == NULL)
    return NULL;

  self = g_new0 (StkSearchedTree, 1);
  self->tree = tree;
  if (*asked->search != '\0')
    self->search = stk_flame_search_new (tree, asked->search);
  return self;
}

void
stk_searched_tree_free (gpointer data)
{
  StkSearchedTree *self = data;

  g_clear_pointer (&self->search, stk_flame_search_free);
  stk_call_tree_unref (self->tree);
  g_free (self);
}

gboolean
stk_searched_tree_is_found (const StkSearchedTree *self, StkNodeId node)
{
  return self->search != NULL && node != STK_NODE_ROOT
         && self->search->matches[self->tree->nodes[node].function];
}

StkNodeId
stk_find_heaviest_call (const StkCallTree *tree, StkFunctionId function)
{
  StkNodeId heaviest = STK_NODE_ROOT;

  for (StkNodeId node = 1; node < tree->n_nodes; node++)
    if (tree->nodes[node].function == function
        && (heaviest == STK_NODE_ROOT || tree->nodes[node].weight > tree->nodes[heaviest].weight))
      heaviest = node;

  return heaviest;
}

StkNodeId
stk_find_hottest_end (const StkCallTree *tree, StkNodeId node)
{
  if (node == STK_NODE_NONE)
    node = STK_NODE_ROOT;
  while (tree->nodes[node].n_children > 0
         && tree->nodes[tree->nodes[node].first_child].total >= tree->nodes[node].self)
    node = tree->nodes[node].first_child;
  return node;
}

GArray *
stk_search_output (const StkAnswer *asked)
{
  const StkProfile *profile = asked->profile;
  g_autofree char *literal = g_regex_escape_string (asked->search, -1);
  g_autoptr (GRegex) text = g_regex_new (literal, G_REGEX_CASELESS, 0, NULL);
  g_autoptr (GRegex) pattern = g_regex_new (asked->search, G_REGEX_CASELESS, 0, NULL);
  GArray *lines = g_array_new (FALSE, FALSE, sizeof (guint32));

  for (guint32 i = 0; i < profile->n_logs && text != NULL; i++)
    {
      const StkLog *log = &profile->logs[i];

      if (log->time_ns >= asked->selection->from_ns && log->time_ns < asked->selection->to_ns
          && (g_regex_match (text, profile->strings[log->text], 0, NULL)
              || (pattern != NULL
                  && g_regex_match (pattern, profile->strings[log->text], 0, NULL))))
        g_array_append_val (lines, i);
    }
  return lines;
}
