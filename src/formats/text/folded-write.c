#include "formats/text/folded-write.h"
#include "analysis/query/names.h"
#include "analysis/trees/call-tree.h"
#include "formats/io/output.h"

/* Lines share their start, which is kept up to this size: a long name may recur at every depth. */
#define MAX_KEPT_SIZE (1 << 20)

/* Nothing can be escaped in this format, so what would be taken for its syntax is respelled. */
static void
append_name (GString *line, const char *name)
{
  gsize start = line->len;
  gboolean is_first = start == 0 || line->str[start - 1] == '\n';

  if (is_first && (*name == '#' || g_str_has_prefix (name, "// ")))
    g_string_append_printf (line, "\\x%02x", (guchar) *name++);
  g_string_append (line, name);
  for (char *c = line->str + start; (c = strchr (c, ';')) != NULL;)
    *c = ':';
}

static const char *
get_name (const StkCallTree *tree, StkNodeId node)
{
  return stk_function_get_plain_name (tree->profile, tree->nodes[node].function);
}

static void
write_inverted_stack (StkOutput *output, const StkCallTree *tree, StkNodeId node)
{
  for (; node != STK_NODE_ROOT && stk_output_pass_on (output); node = tree->nodes[node].parent)
    {
      append_name (output->text, get_name (tree, node));
      if (tree->nodes[node].depth > 1)
        g_string_append_c (output->text, ';');
    }
}

static void
write_callees (StkOutput *output, const StkCallTree *tree, const StkNodeId *nodes, guint32 n_nodes)
{
  for (guint32 i = 0; i < n_nodes && stk_output_pass_on (output); i++)
    {
      g_string_append_c (output->text, ';');
      append_name (output->text, get_name (tree, nodes[i]));
    }
}

/* After one space, such a name would read as a count of its own. */
static gboolean
ends_in_number (const char *name)
{
  StkStr rest = stk_str_of (name);
  double number;

  return stk_str_parse_real (stk_str_take_last_word (&rest), &number) && !stk_str_is_empty (rest);
}

static void
write_lines (StkOutput *output, const StkCallTree *tree, gboolean invert)
{
  g_autoptr (GString) stack = g_string_new (NULL);
  g_autofree gsize *lengths = g_new0 (gsize, tree->max_depth + 1); /* of the stack at each depth */
  g_autofree StkNodeId *callers = g_new0 (StkNodeId, tree->max_depth + 1);
  StkNodeId id = STK_NODE_ROOT;
  guint32 kept_depth = 0;

  while ((id = stk_call_tree_next (tree, id, TRUE)) != STK_NODE_NONE && stk_output_pass_on (output))
    {
      const StkNode *node = &tree->nodes[id];

      callers[node->depth] = id;
      kept_depth = MIN (kept_depth, node->depth - 1);
      g_string_truncate (stack, lengths[kept_depth]);
      if (stack->len < MAX_KEPT_SIZE)
        {
          if (node->depth > 1)
            g_string_append_c (stack, ';');
          append_name (stack, get_name (tree, id));
          lengths[++kept_depth] = stack->len;
        }
      if (node->self == 0)
        continue;

      if (invert)
        write_inverted_stack (output, tree, id);
      else
        {
          g_string_append_len (output->text, stack->str, (gssize) stack->len);
          write_callees (output, tree, callers + kept_depth + 1, node->depth - kept_depth);
        }
      stk_output_text (output,
                       ends_in_number (get_name (tree, invert ? callers[1] : id)) ? "  " : " ");
      stk_output_integer (output, node->self);
      g_string_append_c (output->text, '\n');
    }
}

gboolean
stk_folded_write (const StkExport *export, GError **error)
{
  g_autoptr (StkSelection) upright = stk_selection_copy (export->selection);
  g_autoptr (StkCallTree) tree = NULL;
  StkOutput output;

  /* A huge inverted tree is pruned, and here every stack must be whole. */
  upright->invert = FALSE;
  tree = stk_call_tree_new (export->profile, upright, export->cancellable, error);
  if (tree == NULL)
    return FALSE;
  output = stk_output_start (export);
  write_lines (&output, tree, export->selection->invert);
  return stk_output_finish (&output, error);
}
