#include "config.h"

#include <glib/gi18n.h>

#include "analysis/heap/heap-report.h"
#include "analysis/heap/suppressions.h"
#include "analysis/query/own-code.h"
#include "base/error.h"

#define PREFIX "leak:"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* What these functions of the runtime allocate, their callers have no way to free. */
#define KEEPERS                                                                                    \
  "^_*(GI_+)?(IO_(w?file_doallocate|w?doallocbuf)|dl_|dlerror|nl_|nss_|gconv_|res_\\w*init|tz"     \
  "|setlocale|(bind_?)?textdomain|dc?i?n?gettext|(local|gm|mk|c)time|get(pw|gr)(nam|uid|gid|ent)"  \
  "|gethostby|setenv|putenv|add_to_environ|(cxa_(thread_)?)?atexit|new_exitfn|register_atfork"     \
  "|pthread_(create|setspecific)|backtrace$|cxa_get_globals|libc_dlopen|GLOBAL__sub_I_eh_alloc)"   \
  "|^std::(locale::|ios_base::(Init|sync_with_stdio))"

GStrv
stk_suppressions_parse (const char *text, GError **error)
{
  g_auto (GStrv) lines = g_strsplit (
      text + (g_str_has_prefix (text, BYTE_ORDER_MARK) ? strlen (BYTE_ORDER_MARK) : 0), "\n", -1);
  g_autoptr (GStrvBuilder) patterns = g_strv_builder_new ();

  for (guint i = 0; lines[i] != NULL; i++)
    {
      char *line = g_strstrip (lines[i]);

      if (*line == '\0' || *line == '#')
        continue;
      if (!g_str_has_prefix (line, PREFIX) || line[strlen (PREFIX)] == '\0')
        {
          g_set_error (error, STK_ERROR, STK_ERROR_CORRUPT,
                       _ ("Line %u is not a suppression; write each as leak:PATTERN"), i + 1);
          return NULL;
        }
      g_strv_builder_add (patterns, g_strchug (line + strlen (PREFIX)));
    }
  return g_strv_builder_end (patterns);
}

gboolean
stk_suppression_matches (const char *pattern, const char *text)
{
  gboolean is_anchored = *pattern == '^';
  const char *end = text + strlen (text);

  if (*text == '\0')
    return FALSE;

  for (pattern += is_anchored;; is_anchored = FALSE)
    {
      gsize length = strcspn (pattern, "*$");
      const char *found = memmem (text, end - text, pattern, length);

      if (found == NULL || (is_anchored && found != text))
        return FALSE;
      if (pattern[length] == '$')
        return is_anchored ? found + length == end : memcmp (end - length, pattern, length) == 0;
      if (pattern[length] == '\0')
        return TRUE;
      text = found + length;
      pattern += length + 1;
    }
}

typedef struct
{
  const StkProfile *profile;
  GPtrArray *patterns;
  guint8 *verdicts; /* for each string: 0 until it is tested, then 1 + whether it matches */
} Matcher;

static gboolean
is_suppressed (Matcher *self, StkStringId string)
{
  if (self->verdicts[string] == 0)
    {
      gboolean matches = FALSE;

      for (guint i = 0; i < self->patterns->len && !matches; i++)
        matches =
            stk_suppression_matches (self->patterns->pdata[i], self->profile->strings[string]);
      self->verdicts[string] = 1 + matches;
    }
  return self->verdicts[string] > 1;
}

static guint8 *
match_locations (const StkProfile *profile, const char *const *extra_patterns)
{
  g_autoptr (GPtrArray) patterns = g_ptr_array_new ();
  g_autofree guint8 *verdicts = g_new0 (guint8, profile->n_strings);
  guint8 *suppressed = g_new0 (guint8, profile->n_locations);
  Matcher matcher = { profile, patterns, verdicts };

  for (; extra_patterns != NULL && *extra_patterns != NULL; extra_patterns++)
    g_ptr_array_add (patterns, (gpointer) *extra_patterns);
  for (guint32 i = 0; i < profile->n_properties; i++)
    {
      const char *value = profile->strings[profile->properties[i].value];

      value += g_str_has_prefix (value, PREFIX) ? strlen (PREFIX) : 0;
      if (g_str_equal (profile->strings[profile->properties[i].key], STK_PROPERTY_LEAK_SUPPRESSIONS)
          && *value != '\0' && *value != '#')
        g_ptr_array_add (patterns, (gpointer) value);
    }

  for (StkLocationId id = 1; id < profile->n_locations && patterns->len > 0; id++)
    {
      const StkLocation *location = &profile->locations[id];
      const StkFunction *function = &profile->functions[location->function];

      suppressed[id] = suppressed[location->inlined_into]
                       || is_suppressed (&matcher, function->name)
                       || is_suppressed (&matcher, location->file)
                       || is_suppressed (&matcher, profile->modules[function->module].path);
    }
  return suppressed;
}

typedef enum
{
  ROLE_CALLER, /* outside the runtime, so what it allocates is its own affair */
  ROLE_HELPER,
  ROLE_KEEPER,
} Role;

static guint8 *
find_roles (const StkProfile *profile)
{
  g_autoptr (GRegex) keepers = g_regex_new (KEEPERS, G_REGEX_OPTIMIZE, 0, NULL);
  g_autofree guint8 *of_module = g_new0 (guint8, profile->n_modules);
  guint8 *of_location = g_new0 (guint8, profile->n_locations);

  for (StkModuleId id = 1; id < profile->n_modules; id++)
    if (stk_module_is_runtime (profile, id))
      of_module[id] = g_str_has_prefix (profile->strings[profile->modules[id].name], "ld")
                          ? ROLE_KEEPER
                          : ROLE_HELPER;

  for (StkLocationId id = 1; id < profile->n_locations; id++)
    {
      const StkLocation *location = &profile->locations[id];
      const StkFunction *function = &profile->functions[location->function];

      of_location[id] = of_module[function->module];
      if (of_location[id] == ROLE_HELPER
          && (of_location[location->inlined_into] == ROLE_KEEPER
              || g_regex_match (keepers, profile->strings[function->name], 0, NULL)))
        of_location[id] = ROLE_KEEPER;
    }
  return of_location;
}

guint8 *
stk_leak_exemptions_new (const StkProfile *profile, const char *const *patterns)
{
  g_autofree guint8 *suppressed = match_locations (profile, patterns);
  g_autofree guint8 *roles = find_roles (profile);
  guint8 *exemptions = g_new0 (guint8, profile->n_stacks);

  for (StkStackId stack = 1; stack < profile->n_stacks; stack++)
    {
      StkLocationId location = profile->frames[profile->stacks[stack].frame].location;
      StkLeakKind outer = exemptions[profile->stacks[stack].parent];

      if (outer == STK_LEAK_SUPPRESSED || suppressed[location])
        exemptions[stack] = STK_LEAK_SUPPRESSED;
      else if (roles[location] != ROLE_CALLER)
        exemptions[stack] = roles[location] == ROLE_KEEPER ? STK_LEAK_RUNTIME : outer;
    }
  return exemptions;
}
