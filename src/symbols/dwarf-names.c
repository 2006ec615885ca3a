#include "symbols/dwarf-names.h"

#include <dwarf.h>

#include "symbols/demangle.h"

#define MAX_REFERENCES 16
#define MAX_SCOPE_DEPTH 64

Dwarf_Die
stk_dwarf_get_declaration (const Dwarf_Die *function)
{
  Dwarf_Die die = *function;

  for (guint i = 0; i < MAX_REFERENCES; i++)
    {
      Dwarf_Attribute reference;
      Dwarf_Die target;

      if ((dwarf_attr (&die, DW_AT_abstract_origin, &reference) == NULL
           && dwarf_attr (&die, DW_AT_specification, &reference) == NULL)
          || dwarf_formref_die (&reference, &target) == NULL)
        break;
      die = target;
    }
  return die;
}

static char *
dup_demangled_name (Dwarf_Die *function)
{
  Dwarf_Attribute attribute;
  const char *symbol;

  if (dwarf_attr_integrate (function, DW_AT_linkage_name, &attribute) == NULL
      && dwarf_attr_integrate (function, DW_AT_MIPS_linkage_name, &attribute) == NULL)
    return NULL;

  symbol = dwarf_formstring (&attribute);
  return symbol != NULL && stk_is_mangled (symbol) ? stk_demangle (symbol) : NULL;
}

/* Entries don't point to their parents, but each lies between its parent and that one's sibling. */
static gboolean
step_towards (Dwarf_Die *scope, const Dwarf_Die *target)
{
  Dwarf_Die child, next;

  if (dwarf_child (scope, &child) != 0)
    return FALSE;
  while (child.addr < target->addr && dwarf_siblingof (&child, &next) == 0
         && next.addr <= target->addr)
    child = next;

  *scope = child;
  return child.addr < target->addr;
}

static void
append_scope (GString *name, Dwarf_Die *scope)
{
  g_autofree char *function = NULL;
  const char *part = dwarf_diename (scope);

  switch (dwarf_tag (scope))
    {
    case DW_TAG_namespace:
      g_string_append (name, part != NULL ? part : "(anonymous namespace)");
      break;
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type:
      g_string_append (name, part != NULL ? part : "{unnamed type}");
      break;
    case DW_TAG_subprogram:
      if ((function = dup_demangled_name (scope)) != NULL)
        g_string_assign (name, function);
      else
        g_string_append (name, part != NULL ? part : "{unnamed function}");
      break;
    default:
      return;
    }
  g_string_append (name, "::");
}

StkLanguage
stk_dwarf_get_language (const Dwarf_Die *function)
{
  Dwarf_Die declaration = stk_dwarf_get_declaration (function);
  Dwarf_Die unit;

  switch (dwarf_srclang (dwarf_diecu (&declaration, &unit, NULL, NULL)))
    {
    case DW_LANG_C:
    case DW_LANG_C89:
    case DW_LANG_C99:
    case DW_LANG_C11:
      return STK_LANGUAGE_C;
    case DW_LANG_C_plus_plus:
    case DW_LANG_C_plus_plus_03:
    case DW_LANG_C_plus_plus_11:
    case DW_LANG_C_plus_plus_14:
      return STK_LANGUAGE_CXX;
    case DW_LANG_Rust:
      return STK_LANGUAGE_RUST;
    case DW_LANG_Go:
      return STK_LANGUAGE_GO;
    default:
      return STK_LANGUAGE_UNKNOWN;
    }
}

static gboolean
has_scopes (StkLanguage language)
{
  return language != STK_LANGUAGE_C && language != STK_LANGUAGE_GO;
}

char *
stk_dwarf_dup_function_name (Dwarf_Die *function)
{
  char *demangled = dup_demangled_name (function);
  Dwarf_Die declaration, scope;
  const char *own_name;
  GString *name;

  if (demangled != NULL || (own_name = dwarf_diename (function)) == NULL)
    return demangled;

  name = g_string_new (NULL);
  declaration = stk_dwarf_get_declaration (function);
  if (dwarf_diecu (&declaration, &scope, NULL, NULL) != NULL
      && has_scopes (stk_dwarf_get_language (function)))
    for (guint depth = 0; depth < MAX_SCOPE_DEPTH && step_towards (&scope, &declaration); depth++)
      append_scope (name, &scope);

  return g_string_free (g_string_append (name, own_name), FALSE);
}
