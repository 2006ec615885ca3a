#include "symbols/dotnet-names.h"

#include <string.h>

/* Copies the text up to @end, without type arguments and their number. */
static void
append_plain (GString *name, const char *text, const char *end)
{
  guint depth = 0;

  for (; text < end; text++)
    if (*text == '[')
      depth++;
    else if (*text == ']' && depth > 0)
      depth--;
    else if (*text == '`')
      text += MIN (strspn (text + 1, "0123456789"), (gsize) (end - text - 1));
    else if (depth == 0)
      g_string_append_c (name, *text);
}

/* The types in a signature have their assemblies in brackets too, but no space after them. */
static const char *
find_assembly (const char *symbol, const char *limit, const char **end)
{
  for (const char *start = symbol; (start = strstr (start, " [")) != NULL && start < limit;)
    {
      start += strlen (" [");
      *end = start + strcspn (start, "[]");
      if (*end<limit && * end> start && g_str_has_prefix (*end, "] "))
        return start;
    }
  return NULL;
}

gboolean
stk_dotnet_name_parse (StkDotnetName *self, const char *symbol)
{
  const char *scope, *parameters, *assembly, *assembly_end;
  GString *name;

  g_return_val_if_fail (self != NULL && symbol != NULL, FALSE);

  if (g_str_has_prefix (symbol, "stub ") || g_str_has_prefix (symbol, "stub<"))
    {
      *self = (StkDotnetName){ g_strdup ("[stub]"), NULL, TRUE };
      return TRUE;
    }
  if ((scope = strstr (symbol, "::")) == NULL || (parameters = strchr (scope, '(')) == NULL
      || (assembly = find_assembly (symbol, scope, &assembly_end)) == NULL)
    return FALSE;

  name = g_string_new (NULL);
  append_plain (name, assembly_end + strlen ("] "), scope);
  g_string_append_c (name, '.');
  append_plain (name, scope + strlen ("::"), parameters);
  *self =
      (StkDotnetName){ g_string_free (name, FALSE), g_strndup (assembly, assembly_end - assembly),
                       g_str_has_prefix (scope, "::IL_STUB_") };
  return TRUE;
}

void
stk_dotnet_name_clear (StkDotnetName *self)
{
  g_free (self->name);
  g_free (self->assembly);
}
