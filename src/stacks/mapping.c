#include "stacks/mapping.h"

#include <string.h>

static const char *
skip_field (const char *text)
{
  text += strspn (text, " \t");
  return text + strcspn (text, " \t");
}

/* START-END PERMISSIONS OFFSET DEVICE INODE PATH */
gboolean
stk_mapping_parse (const char *line, StkMapping *mapping)
{
  const char *permissions;
  char *rest;

  *mapping = (StkMapping){ .start = g_ascii_strtoull (line, &rest, 16) };
  if (*rest != '-')
    return FALSE;

  mapping->end = g_ascii_strtoull (rest + 1, &rest, 16);
  permissions = rest + strspn (rest, ": \t");
  if (strcspn (permissions, " \t") != 4 || permissions[2] != 'x')
    return FALSE;

  mapping->offset = g_ascii_strtoull (permissions + 4, &rest, 16);
  mapping->inode = g_ascii_strtoull (skip_field (rest), &rest, 10);
  mapping->path = rest + strspn (rest, " \t");
  return mapping->start < mapping->end;
}
