#include "config.h"

#include "formats/recognise.h"

#include <glib/gi18n.h>
#include <yajl/yajl_parse.h>

#include "base/error.h"
#include "formats/io/import.h"
#include "formats/io/load-limits.h"
#include "formats/strangers.h"

#define FIRST_HEAD_SIZE (64 << 10)
#define HEAD_GROWTH 8
#define MAX_TELLING_DEPTH 6

typedef struct
{
  GString *path;
  gsize lengths[MAX_TELLING_DEPTH]; /* of the path outside each open container */
  guint depth;
  guint n_keys;
  const StkFormat *format;
} JsonWalk;

static int
enter_object (void *data)
{
  JsonWalk *walk = data;

  if (walk->depth < MAX_TELLING_DEPTH)
    walk->lengths[walk->depth] = walk->path->len;
  return ++walk->depth <= STK_LIMIT_JSON_DEPTH;
}

static int
enter_array (void *data)
{
  JsonWalk *walk = data;
  int is_within_limit = enter_object (walk);

  if (walk->depth <= MAX_TELLING_DEPTH)
    g_string_append (walk->path, "[]");
  return is_within_limit;
}

static int
leave_container (void *data)
{
  JsonWalk *walk = data;

  if (--walk->depth < MAX_TELLING_DEPTH)
    g_string_truncate (walk->path, walk->lengths[walk->depth]);
  return TRUE;
}

static int
look_at_key (void *data, const unsigned char *key, size_t length)
{
  JsonWalk *walk = data;

  walk->n_keys++;
  if (walk->depth > MAX_TELLING_DEPTH)
    return TRUE;

  g_string_truncate (walk->path, walk->lengths[walk->depth - 1]);
  if (walk->path->len > 0)
    g_string_append_c (walk->path, '.');
  g_string_append_len (walk->path, (const char *) key, MIN (length, 64));

  for (guint i = 0; (walk->format = stk_format_get (i)) != NULL; i++)
    if (walk->format->json_paths != NULL
        && g_strv_contains (walk->format->json_paths, walk->path->str))
      return FALSE;
  return TRUE;
}

/* Returns whether @head starts as JSON does, and gives the format if a key in it tells one. */
static gboolean
recognise_json (const StkHead *head, const StkFormat **format)
{
  static const yajl_callbacks callbacks = {
    .yajl_start_map = enter_object,
    .yajl_map_key = look_at_key,
    .yajl_end_map = leave_container,
    .yajl_start_array = enter_array,
    .yajl_end_array = leave_container,
  };
  g_autoptr (GString) path = g_string_new (NULL);
  JsonWalk walk = { .path = path };
  yajl_handle parser = yajl_alloc (&callbacks, NULL, &walk);

  yajl_config (parser, yajl_allow_comments, 1);
  yajl_config (parser, yajl_dont_validate_strings, 1);
  yajl_parse (parser, head->bytes, head->size);
  yajl_free (parser);
  *format = walk.format;
  return walk.n_keys > 0;
}

static const StkFormat *
recognise_head (const StkHead *head, gboolean *is_json, const char **message)
{
  const StkFormat *format;

  *is_json = recognise_json (head, &format);
  if (!*is_json && (*message = stk_describe_spoiled_text (head)) != NULL)
    return NULL;
  for (guint i = 0; !*is_json && (format = stk_format_get (i)) != NULL; i++)
    if (format->recognise != NULL && format->recognise (head))
      break;
  return format;
}

const StkFormat *
stk_recognise (StkInput *input, GError **error)
{
  const char *message = NULL;
  gboolean is_json = FALSE;
  StkHead head = { 0 };

  for (gsize n_wanted = FIRST_HEAD_SIZE; n_wanted <= STK_LIMIT_LINE_BYTES; n_wanted *= HEAD_GROWTH)
    {
      const StkFormat *format;
      StkStr lines, line;

      head.bytes = stk_input_peek (input, n_wanted, &head.size);
      head.is_whole = head.size < n_wanted;
      format = recognise_head (&head, &is_json, &message);
      if (format != NULL)
        return format;
      if (message != NULL || (message = stk_describe_stranger (&head)) != NULL)
        break;

      /* Only more JSON, or the first line after long comments or of a deep stack, can tell more. */
      lines = stk_head_get_lines (&head);
      if (head.is_whole || memchr (head.bytes, '\0', head.size) != NULL
          || (!is_json && stk_str_take_content_line (&lines, &line)))
        break;
    }

  if (message == NULL && stk_input_is_truncated (input))
    {
      stk_fail_cut_short (error, head.size);
      return NULL;
    }
  if (message == NULL)
    message = is_json ? _ ("It is JSON, but not a profile in a format that Stoker reads")
                      : _ ("It is not a profile in a format that Stoker reads");
  g_set_error_literal (error, STK_ERROR, STK_ERROR_UNKNOWN_FORMAT, message);
  return NULL;
}
