#include "config.h"

#include <glib/gi18n.h>

#include "base/error.h"
#include "formats/format.h"
#include "formats/table.h"

#define FORMAT(name) extern const StkFormat stk_format_##name;
STK_FORMATS
#undef FORMAT

#define FORMAT(name) &stk_format_##name,
static const StkFormat *const formats[] = { STK_FORMATS };

const StkFormat *
stk_format_get (guint index)
{
  return index < G_N_ELEMENTS (formats) ? formats[index] : NULL;
}

const StkFormat *
stk_format_find (const char *name)
{
  const StkFormat *format;

  g_return_val_if_fail (name != NULL, NULL);

  for (guint i = 0; (format = stk_format_get (i)) != NULL; i++)
    if (g_str_equal (format->name, name))
      break;
  return format;
}

const StkFormat *
stk_format_find_writer (const char *name, GError **error)
{
  const StkFormat *format = stk_format_find (name);
  g_autoptr (GString) names = NULL;

  if (format != NULL && format->write != NULL)
    return format;

  names = g_string_new (NULL);
  for (guint i = 0; (format = stk_format_get (i)) != NULL; i++)
    if (format->write != NULL)
      g_string_append_printf (names, "%s%s", names->len > 0 ? ", " : "", format->name);
  g_set_error (error, STK_ERROR, STK_ERROR_USAGE,
               _ ("Stoker does not write the format “%s”; choose one of %s"), name, names->str);
  return NULL;
}

const StkFormat *
stk_format_find_writer_for_path (const char *path)
{
  const StkFormat *best = NULL;
  const StkFormat *format;

  for (guint i = 0; (format = stk_format_get (i)) != NULL; i++)
    if (format->write != NULL && g_str_has_suffix (path, format->extension)
        && (best == NULL || strlen (format->extension) > strlen (best->extension)))
      best = format;
  return best;
}
