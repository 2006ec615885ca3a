/* Shortens C++ and Rust names in steps, each of which drops what tells the least. The steps follow
 * brackets rather than a grammar, so any other name passes through them safely.
 */
#include "analysis/query/names.h"

#include <string.h>

#define ELLIPSIS "…"

static guint
get_character_width (const char *text)
{
  gunichar c = (guchar) *text < 0x80 ? (gunichar) *text : g_utf8_get_char (text);

  if (c < 0x80)
    return 1;
  return g_unichar_iszerowidth (c) ? 0 : g_unichar_iswide (c) ? 2 : 1;
}

guint
stk_text_get_width (const char *text)
{
  guint width = 0;

  for (; *text != '\0'; text = g_utf8_next_char (text))
    width += get_character_width (text);
  return width;
}

char *
stk_text_ellipsize (const char *text, guint max_columns)
{
  const char *end = text;

  if (stk_text_get_width (text) <= max_columns)
    return g_strdup (text);
  if (max_columns == 0)
    return g_strdup ("");

  for (guint width = 0; (width += get_character_width (end)) < max_columns;)
    end = g_utf8_next_char (end);
  return g_strdup_printf ("%.*s" ELLIPSIS, (int) (end - text), text);
}

/* The length of what looks like brackets or spaces at @at but belongs to a name, or 0. */
static gsize
measure_token (const char *start, const char *at)
{
  gboolean starts_word = at == start || !(g_ascii_isalnum (at[-1]) || at[-1] == '_');

  if (*at == '-' && at[1] == '>')
    return 2;
  if (*at != 'o' || !starts_word || strncmp (at, "operator", 8) != 0)
    return 0;
  if (strncmp (at + 8, "()", 2) == 0)
    return 10;
  return 8 + MIN (strspn (at + 8, "<>=-*[]"), 3) + (at[8] == ' ');
}

/* The last character of the bracketed group that opens at @at, or NULL if it never closes. */
static const char *
find_group_end (const char *start, const char *at)
{
  for (guint depth = 0; *at != '\0'; at++)
    {
      gsize token = measure_token (start, at);

      if (token > 0)
        at += token - 1;
      else if (strchr ("<([{", *at) != NULL)
        depth++;
      else if (strchr (">)]}", *at) != NULL && --depth == 0)
        return at;
    }
  return NULL;
}

/* The length of the token, bracketed group or single byte at @at. */
static gsize
measure_part (const char *start, const char *at)
{
  gsize token = measure_token (start, at);
  const char *end;

  if (token > 0)
    return token;
  if (strchr ("<([{", *at) == NULL)
    return 1;
  end = find_group_end (start, at);
  return end != NULL ? (gsize) (end - at) + 1 : strlen (at);
}

static void
replace (GString *name, gsize at, gsize length, const char *text)
{
  g_string_insert (g_string_erase (name, (gssize) at, (gssize) length), (gssize) at, text);
}

/* Rust's "<Type as Trait>::method" becomes "Type::method". */
static void
unwrap_trait (GString *name)
{
  gsize length = name->str[0] == '<' ? measure_part (name->str, name->str) : 0;
  gsize at = 1;

  if (length == 0 || strncmp (name->str + length, "::", 2) != 0)
    return;
  while (at < length - 1 && strncmp (name->str + at, " as ", 4) != 0)
    at += measure_part (name->str, name->str + at);
  if (at >= length)
    return;
  replace (name, at, length - at, "");
  replace (name, 0, 1, "");
}

/* Replaces each outermost group that opens with @opening and follows a name. */
static void
replace_groups (GString *name, char opening, const char *replacement)
{
  g_autofree char *old = g_strdup (name->str);

  g_string_truncate (name, 0);
  for (const char *at = old; *at != '\0';)
    {
      gsize length = measure_part (old, at);
      gboolean follows_name = at > old && strchr (" :.", at[-1]) == NULL;
      gboolean is_closed = length > 1 && strchr (">)]", at[length - 1]) != NULL;

      if (*at == opening && follows_name && is_closed && length > strlen (replacement) / 2)
        g_string_append (name, replacement);
      else
        g_string_append_len (name, at, (gssize) length);
      at += length;
    }
}

static void
elide_templates (GString *name)
{
  replace_groups (name, '<', "<" ELLIPSIS ">");
}

static void
elide_parameters (GString *name)
{
  replace_groups (name, '(', "(" ELLIPSIS ")");
}

/* Only the word with the parameters is kept, as the others are the return type and qualifiers. */
static void
drop_types (GString *name)
{
  gsize word = 0;

  for (gsize at = 0; at < name->len; at += measure_part (name->str, name->str + at))
    if (name->str[at] == ' ')
      word = at + 1;
    else if (name->str[at] == '(' && at > word && strchr (":.", name->str[at - 1]) == NULL)
      {
        replace (name, 0, word, "");
        if (g_str_has_suffix (name->str, " const"))
          g_string_truncate (name, name->len - strlen (" const"));
        return;
      }
}

static void
drop_groups (GString *name)
{
  replace_groups (name, '<', "");
  replace_groups (name, '(', "");
  replace_groups (name, '[', "");
}

/* Drops the fewest outer scopes that make it fit. A closure keeps the function that it is in. */
static void
drop_scopes (GString *name, guint max_columns)
{
  guint width = stk_text_get_width (name->str);
  gsize kept = 0;

  for (gsize at = 0; at < name->len; at += measure_part (name->str, name->str + at))
    {
      const char *text = name->str + at;
      gsize length = strncmp (text, "::", 2) == 0 ? 2 : *text == '/' && kept < at ? 1 : 0;

      if (length == 0 || text[length] == '\0')
        continue;
      if (text[length] == '{' || width <= max_columns)
        break;
      width -= MIN (width, (guint) g_utf8_strlen (name->str + kept, (gssize) (at + length - kept)));
      kept = at + length;
    }
  replace (name, 0, kept, "");
}

char *
stk_name_shorten (const char *name, guint max_columns)
{
  static void (*const steps[]) (GString *) = {
    unwrap_trait, elide_templates, elide_parameters, drop_types, drop_groups,
  };
  g_autoptr (GString) text = g_string_new (name);

  for (guint i = 0; i < G_N_ELEMENTS (steps); i++)
    {
      if (stk_text_get_width (text->str) <= max_columns)
        return g_string_free (g_steal_pointer (&text), FALSE);
      steps[i](text);
    }
  /* A space is left in names such as "run /srv/app.js:12", whose start matters most. */
  if (strchr (text->str, ' ') == NULL || strstr (text->str, "::") != NULL)
    drop_scopes (text, max_columns);
  return stk_text_ellipsize (text->str, max_columns);
}
