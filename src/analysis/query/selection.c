#include "config.h"

#include <glib/gi18n.h>

#include "analysis/query/names.h"
#include "analysis/query/origin.h"
#include "analysis/query/selection.h"
#include "analysis/query/units.h"
#include "base/arithmetic.h"
#include "base/error.h"
#include "base/text.h"

#define MAX_LISTED_CHOICES 8
#define DESCRIPTION_COLUMNS 40

static void
clear_transform (gpointer data)
{
  StkTransform *transform = data;

  g_free (transform->pattern);
  g_free (transform->function);
  g_free (transform->module);
  g_free (transform->library);
}

static void
append_transform (StkSelection *self, const StkTransform *transform)
{
  StkTransform copy = { transform->kind, g_strdup (transform->pattern),
                        g_strdup (transform->function), g_strdup (transform->module),
                        g_strdup (transform->library) };

  g_array_insert_val (self->transforms, self->transforms->len - stk_selection_get_own_code (self),
                      copy);
}

StkSelection *
stk_selection_new (const char *metric)
{
  StkSelection *self = g_new0 (StkSelection, 1);

  self->metric = g_strdup (metric);
  self->from_ns = STK_TIME_MIN;
  self->to_ns = STK_TIME_MAX;
  self->transforms = g_array_new (FALSE, FALSE, sizeof (StkTransform));
  g_array_set_clear_func (self->transforms, clear_transform);
  return self;
}

StkSelection *
stk_selection_copy_for_metric (const StkSelection *self, const char *metric)
{
  StkSelection *copy = stk_selection_new (metric);

  copy->from_ns = self->from_ns;
  copy->to_ns = self->to_ns;
  copy->threads = self->threads != NULL ? g_array_copy (self->threads) : NULL;
  copy->invert = self->invert;
  copy->states = self->states;
  copy->lock = self->lock;
  for (guint i = 0; i < self->transforms->len; i++)
    append_transform (copy, &g_array_index (self->transforms, StkTransform, i));
  return copy;
}

StkSelection *
stk_selection_copy (const StkSelection *self)
{
  return stk_selection_copy_for_metric (self, self->metric);
}

void
stk_selection_free (StkSelection *self)
{
  g_free (self->metric);
  g_clear_pointer (&self->threads, g_array_unref);
  g_array_unref (self->transforms);
  g_free (self);
}

gboolean
stk_selection_equal_scope (const StkSelection *a, const StkSelection *b)
{
  if (a->from_ns != b->from_ns || a->to_ns != b->to_ns || a->states != b->states
      || a->lock != b->lock)
    return FALSE;
  if (a->threads == NULL || b->threads == NULL)
    return a->threads == b->threads;
  return a->threads->len == b->threads->len
         && (a->threads->len == 0
             || memcmp (a->threads->data, b->threads->data, a->threads->len * sizeof (StkThreadId))
                    == 0);
}

gboolean
stk_selection_equal_transforms (const StkSelection *a, const StkSelection *b)
{
  if (a->transforms->len != b->transforms->len)
    return FALSE;

  for (guint i = 0; i < a->transforms->len; i++)
    {
      const StkTransform *x = &g_array_index (a->transforms, StkTransform, i);
      const StkTransform *y = &g_array_index (b->transforms, StkTransform, i);

      if (x->kind != y->kind || g_strcmp0 (x->pattern, y->pattern) != 0
          || g_strcmp0 (x->function, y->function) != 0 || g_strcmp0 (x->module, y->module) != 0
          || g_strcmp0 (x->library, y->library) != 0)
        return FALSE;
    }
  return TRUE;
}

gboolean
stk_selection_equal (const StkSelection *a, const StkSelection *b)
{
  return g_strcmp0 (a->metric, b->metric) == 0 && !a->invert == !b->invert
         && stk_selection_equal_scope (a, b) && stk_selection_equal_transforms (a, b);
}

void
stk_selection_set_metric (StkSelection *self, const char *metric)
{
  char *copy = g_strdup (metric);

  g_free (self->metric);
  self->metric = copy;
}

gboolean
stk_selection_has_range (const StkSelection *self)
{
  return self->from_ns != STK_TIME_MIN || self->to_ns != STK_TIME_MAX;
}

void
stk_selection_get_range (const StkSelection *self,
                         const StkProfile *profile,
                         gint64 *from_ns,
                         gint64 *to_ns)
{
  gint64 end_ns = MAX (profile->info.duration_ns, 0);

  *from_ns = CLAMP (self->from_ns, 0, end_ns);
  *to_ns = CLAMP (self->to_ns, *from_ns, end_ns);
}

static int
compare_threads (gconstpointer a, gconstpointer b)
{
  return STK_COMPARE (*(const StkThreadId *) a, *(const StkThreadId *) b);
}

void
stk_selection_set_threads (StkSelection *self, const StkThreadId *threads, guint n_threads)
{
  g_autoptr (GArray) old = g_steal_pointer (&self->threads);
  StkThreadId *sorted;
  guint n_unique = 0;

  if (threads == NULL)
    return;

  self->threads = g_array_sized_new (FALSE, FALSE, sizeof (StkThreadId), n_threads + 1);
  g_array_append_vals (self->threads, threads, n_threads);
  g_array_sort (self->threads, compare_threads);
  sorted = (StkThreadId *) self->threads->data;
  for (guint i = 0; i < n_threads; i++)
    if (n_unique == 0 || sorted[i] != sorted[n_unique - 1])
      sorted[n_unique++] = sorted[i];
  g_array_set_size (self->threads, n_unique);
}

gboolean
stk_selection_has_thread (const StkSelection *self, StkThreadId thread)
{
  return self->threads == NULL
         || g_array_binary_search (self->threads, &thread, compare_threads, NULL);
}

static gboolean
is_number (const char *text, gint64 number)
{
  gint64 parsed;

  return g_ascii_string_to_signed (text, 10, G_MININT64, G_MAXINT64, &parsed, NULL)
         && parsed == number;
}

static gboolean
thread_matches (const StkProfile *profile, StkThreadId thread, const char *text, gboolean by_pid)
{
  const StkThread *row = &profile->threads[thread];

  if (by_pid)
    return is_number (text, profile->processes[row->process].pid);
  return is_number (text, row->tid) || g_str_equal (text, stk_thread_get_name (profile, thread));
}

static char *
list_choices (const StkProfile *profile, gboolean by_pid)
{
  guint32 n_choices = (by_pid ? profile->n_processes : profile->n_threads) - 1;
  GString *list = g_string_new (NULL);

  for (guint32 i = 1; i <= MIN (n_choices, MAX_LISTED_CHOICES); i++)
    {
      g_autofree char *choice = by_pid
                                    ? g_strdup_printf ("%s (%" G_GINT64_FORMAT ")",
                                                       profile->strings[profile->processes[i].name],
                                                       profile->processes[i].pid)
                                    : stk_thread_describe (profile, i);

      g_string_append_printf (list, "%s%s", i > 1 ? ", " : "", choice);
    }
  if (n_choices > MAX_LISTED_CHOICES)
    g_string_append (list, ", …");
  return g_string_free (list, FALSE);
}

static void
report_no_match (const StkProfile *profile, const char *text, gboolean by_pid, GError **error)
{
  g_autofree char *choices = list_choices (profile, by_pid);
  g_autofree char *clean = stk_text_clean (text, -1);

  if (*choices == '\0')
    g_set_error (error, STK_ERROR, STK_ERROR_NO_DATA,
                 _ ("This profile does not tell threads or processes apart, so “%s” cannot be "
                    "selected"),
                 clean);
  else if (by_pid)
    g_set_error (error, STK_ERROR, STK_ERROR_NO_DATA,
                 _ ("This profile has no process %s; it has %s"), clean, choices);
  else
    g_set_error (error, STK_ERROR, STK_ERROR_NO_DATA,
                 _ ("This profile has no thread “%s”; it has %s"), clean, choices);
}

/* Clears @selected for the threads that match none of @texts. */
static gboolean
narrow_threads (const StkProfile *profile,
                const char *const *texts,
                gboolean by_pid,
                guint8 *selected,
                GError **error)
{
  g_autofree guint8 *matched = g_new0 (guint8, profile->n_threads);

  if (texts == NULL || texts[0] == NULL)
    return TRUE;

  for (; *texts != NULL; texts++)
    {
      gboolean found = FALSE;

      for (StkThreadId thread = 1; thread < profile->n_threads; thread++)
        if (thread_matches (profile, thread, *texts, by_pid))
          found = matched[thread] = TRUE;
      if (!found)
        {
          report_no_match (profile, *texts, by_pid, error);
          return FALSE;
        }
    }
  for (StkThreadId thread = 0; thread < profile->n_threads; thread++)
    selected[thread] &= matched[thread];
  return TRUE;
}

gboolean
stk_selection_match_threads (StkSelection *self,
                             const StkProfile *profile,
                             const char *const *pids,
                             const char *const *threads,
                             GError **error)
{
  g_autofree guint8 *selected = memset (g_malloc (profile->n_threads), TRUE, profile->n_threads);
  g_autofree StkThreadId *ids = g_new (StkThreadId, profile->n_threads);
  guint n_ids = 0;

  if (!narrow_threads (profile, pids, TRUE, selected, error)
      || !narrow_threads (profile, threads, FALSE, selected, error))
    return FALSE;

  for (StkThreadId thread = 0; thread < profile->n_threads; thread++)
    if (selected[thread])
      ids[n_ids++] = thread;
  stk_selection_set_threads (self, n_ids < profile->n_threads ? ids : NULL, n_ids);
  return TRUE;
}

gboolean
stk_selection_add_pattern (StkSelection *self,
                           StkTransformKind kind,
                           const char *pattern,
                           GError **error)
{
  g_autoptr (GError) cause = NULL;
  g_autoptr (GRegex) regex = pattern != NULL ? g_regex_new (pattern, 0, 0, &cause) : NULL;

  g_return_val_if_fail (kind <= STK_TRANSFORM_FOLD_RECURSION, FALSE);

  if (cause != NULL)
    {
      g_autofree char *message = stk_text_clean (cause->message, -1);

      g_set_error (error, STK_ERROR, STK_ERROR_USAGE,
                   _ ("%s; put a backslash before characters such as ( [ + * to match them"),
                   message);
      return FALSE;
    }
  append_transform (self, &(StkTransform){ kind, (char *) pattern });
  return TRUE;
}

void
stk_selection_add_function (StkSelection *self,
                            StkTransformKind kind,
                            const StkProfile *profile,
                            StkFunctionId function)
{
  g_autofree char *library = NULL;

  g_return_if_fail (kind != STK_TRANSFORM_OWN_CODE && function < profile->n_functions);

  if (kind == STK_TRANSFORM_COLLAPSE)
    stk_selection_collapse (self, library = stk_function_dup_library (profile, function));
  else
    append_transform (
        self, &(StkTransform){ kind, NULL, (char *) stk_function_get_name (profile, function),
                               (char *) stk_profile_get_module_name (profile, function) });
}

void
stk_selection_collapse (StkSelection *self, const char *library)
{
  g_return_if_fail (library != NULL);

  append_transform (self, &(StkTransform){ STK_TRANSFORM_COLLAPSE, .library = (char *) library });
}

gboolean
stk_selection_get_own_code (const StkSelection *self)
{
  const GArray *list = self->transforms;

  return list->len > 0
         && g_array_index (list, StkTransform, list->len - 1).kind == STK_TRANSFORM_OWN_CODE;
}

void
stk_selection_set_own_code (StkSelection *self, gboolean only_own_code)
{
  if (stk_selection_get_own_code (self))
    stk_selection_remove_transform (self, self->transforms->len - 1);
  if (only_own_code)
    append_transform (self, &(StkTransform){ STK_TRANSFORM_OWN_CODE });
}

static StkSelection *
dup_folds (const StkSelection *self, gboolean has_drops)
{
  StkSelection *folds = NULL;

  for (guint i = 0; self != NULL && i < self->transforms->len; i++)
    {
      const StkTransform *transform = &g_array_index (self->transforms, StkTransform, i);

      if (transform->kind != STK_TRANSFORM_OWN_CODE && transform->kind != STK_TRANSFORM_COLLAPSE
          && transform->kind != STK_TRANSFORM_HIDE
          && (transform->kind != STK_TRANSFORM_DROP || !has_drops))
        continue;
      if (folds == NULL)
        folds = stk_selection_new (NULL);
      append_transform (folds, transform);
    }
  return folds;
}

StkSelection *
stk_selection_dup_folds (const StkSelection *self)
{
  return dup_folds (self, FALSE);
}

StkSelection *
stk_selection_dup_folds_and_drops (const StkSelection *self)
{
  return dup_folds (self, TRUE);
}

void
stk_selection_remove_transform (StkSelection *self, guint index)
{
  g_array_remove_index (self->transforms, index);
}

void
stk_selection_truncate_transforms (StkSelection *self, guint n_transforms)
{
  g_array_set_size (self->transforms, MIN (n_transforms, self->transforms->len));
}

char *
stk_selection_describe_range (const StkSelection *self, const StkProfile *profile)
{
  g_autofree char *from = NULL;
  g_autofree char *to = NULL;
  gint64 from_ns, to_ns, resolution_ns;

  stk_selection_get_range (self, profile, &from_ns, &to_ns);
  resolution_ns = MAX ((to_ns - from_ns) / 20, 1);
  from = stk_format_time (from_ns, resolution_ns);
  to = stk_format_time (to_ns, resolution_ns);
  return g_strdup_printf ("%s – %s", from, to);
}

char *
stk_selection_describe_threads (const StkSelection *self, const StkProfile *profile)
{
  const GArray *threads = self->threads;

  if (threads->len == 1)
    return stk_thread_describe (profile, g_array_index (threads, StkThreadId, 0));
  return g_strdup_printf (ngettext ("%u thread", "%u threads", threads->len), threads->len);
}

char *
stk_transform_describe (const StkTransform *self)
{
  g_autofree char *subject = NULL;

  if (self->kind == STK_TRANSFORM_OWN_CODE)
    return g_strdup (_ ("my code only"));
  if (self->library != NULL)
    subject = stk_text_clean (self->library, -1);
  else if (self->function != NULL)
    subject = stk_name_shorten (self->function, DESCRIPTION_COLUMNS);
  else if (self->pattern != NULL)
    subject = stk_text_clean (self->pattern, -1);
  else if (self->kind == STK_TRANSFORM_FOLD_RECURSION)
    return g_strdup (_ ("fold recursion"));
  else
    subject = g_strdup (_ ("all"));

  switch (self->kind)
    {
    case STK_TRANSFORM_FOCUS:
      return g_strdup_printf (_ ("focus: %s"), subject);
    case STK_TRANSFORM_DROP:
      return g_strdup_printf (_ ("drop: %s"), subject);
    case STK_TRANSFORM_HIDE:
      return g_strdup_printf (_ ("hide: %s"), subject);
    case STK_TRANSFORM_COLLAPSE:
      return g_strdup_printf (_ ("collapse: %s"), subject);
    default:
      return g_strdup_printf (_ ("fold recursion: %s"), subject);
    }
}

/* A label such as "[cut stack]" says something that its caller does not. */
static gboolean
is_others_code (const StkProfile *profile, const StkProvenance *known, StkFunctionId function)
{
  const char *name = stk_function_get_plain_name (profile, function);

  if (profile->functions[function].flags & STK_FUNCTION_PSEUDO)
    return g_str_equal (name, STK_NAME_UNKNOWN) || g_str_equal (name, STK_NAME_KERNEL);
  return known[function].origin != STK_ORIGIN_USER;
}

static guint8 *
match_origin (const StkTransform *self, const StkProfile *profile)
{
  const StkProvenance *known = stk_provenances_get (profile);
  guint8 *matches = g_new (guint8, profile->n_functions);

  for (StkFunctionId function = 0; function < profile->n_functions; function++)
    {
      g_autofree char *library =
          self->library != NULL ? stk_function_dup_library (profile, function) : NULL;

      matches[function] = library != NULL ? stk_library_is (library, self->library)
                                          : is_others_code (profile, known, function);
    }
  return matches;
}

guint8 *
stk_transform_match (const StkTransform *self, const StkProfile *profile)
{
  g_autoptr (GRegex) regex =
      self->pattern != NULL ? g_regex_new (self->pattern, G_REGEX_OPTIMIZE, 0, NULL) : NULL;
  guint8 *matches;

  if (self->kind == STK_TRANSFORM_OWN_CODE || self->kind == STK_TRANSFORM_COLLAPSE)
    return match_origin (self, profile);

  matches = g_new (guint8, profile->n_functions);
  for (StkFunctionId function = 0; function < profile->n_functions; function++)
    matches[function] =
        regex != NULL
            ? g_regex_match (regex, stk_function_get_plain_name (profile, function), 0, NULL)
            : self->function == NULL
                  || stk_function_is (profile, function, self->function, self->module);
  return matches;
}
