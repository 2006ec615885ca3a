#include "stacks/mapping.h"

#include <string.h>

static const char *
skip_field (const char *text)
{
  text += strspn (text, " \t");
  return text + strcspn (text, " \t");
}

/* START-END PERMISSIONS OFFSET DEVICE INODE PATH */
static gboolean
parse_line (const char *line, StkMapping *mapping, gboolean *is_code)
{
  const char *permissions;
  char *rest;

  *mapping = (StkMapping){ .start = g_ascii_strtoull (line, &rest, 16) };
  if (*rest != '-')
    return FALSE;

  mapping->end = g_ascii_strtoull (rest + 1, &rest, 16);
  permissions = rest + strspn (rest, ": \t");
  if (strcspn (permissions, " \t") != 4)
    return FALSE;

  *is_code = permissions[2] == 'x';

  mapping->offset = g_ascii_strtoull (permissions + 4, &rest, 16);
  mapping->inode = g_ascii_strtoull (skip_field (rest), &rest, 10);
  mapping->path = rest + strspn (rest, " \t");
  return mapping->start < mapping->end;
}

gboolean
stk_mapping_parse (const char *line, StkMapping *mapping)
{
  gboolean is_code;

  g_return_val_if_fail (line != NULL && mapping != NULL, FALSE);

  return parse_line (line, mapping, &is_code) && is_code;
}

void
stk_mapping_fill_gap (StkMapping *mapping, const char *before, const char *after)
{
  StkMapping low, high;
  gboolean is_low_code, is_high_code;
  const StkMapping *model;

  g_return_if_fail (mapping != NULL && before != NULL && after != NULL);

  if (!parse_line (before, &low, &is_low_code) || !parse_line (after, &high, &is_high_code)
      || low.inode == 0 || low.inode != high.inode || low.inode == mapping->inode
      || low.end != mapping->start || high.start != mapping->end)
    return;

  /* Segments of other kinds may lie at another distance from their place in the file. */
  model = is_high_code ? &high : &low;
  if (is_low_code || is_high_code || high.start - high.offset == low.start - low.offset)
    *mapping =
        (StkMapping){ mapping->start, mapping->end, mapping->start - model->start + model->offset,
                      low.path,       NULL,         low.inode };
}
