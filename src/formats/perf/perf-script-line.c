#include "formats/perf/perf-script-line.h"

#include "formats/io/import.h"

#define NS_DIGITS 9

static gboolean
parse_decimal (StkStr text, gint64 *value)
{
  guint64 number;

  if (!stk_str_parse_integer (text, 10, &number) || number > G_MAXINT64)
    return FALSE;
  *value = (gint64) number;
  return TRUE;
}

static gboolean
parse_id (StkStr text, gint64 *id)
{
  if (!stk_str_equals (text, "-1"))
    return parse_decimal (text, id);
  *id = 0;
  return TRUE;
}

/* "12.345678:" */
static gboolean
parse_time (StkStr word, gint64 *time_ns)
{
  const char *point = stk_str_find (word, '.');
  gint64 seconds, fraction;

  if (point == NULL || word.end[-1] != ':' || word.end - point - 2 > NS_DIGITS
      || !parse_decimal ((StkStr){ word.start, point }, &seconds)
      || !parse_decimal ((StkStr){ point + 1, word.end - 1 }, &fraction)
      || seconds >= G_MAXINT64 / STK_NS_PER_S)
    return FALSE;
  for (gssize n_digits = word.end - point - 2; n_digits < NS_DIGITS; n_digits++)
    fraction *= 10;
  *time_ns = seconds * STK_NS_PER_S + fraction;
  return TRUE;
}

static gboolean
parse_ids (StkStr word, StkPerfHeading *heading)
{
  const char *slash = stk_str_find (word, '/');
  gint64 pid = -1;

  if ((slash != NULL && !parse_id ((StkStr){ word.start, slash }, &pid))
      || !parse_id ((StkStr){ slash != NULL ? slash + 1 : word.start, word.end }, &heading->tid))
    return FALSE;
  heading->pid = pid;
  return TRUE;
}

/* The processor, or the letters of the "misc" field. */
static gboolean
is_detail (StkStr word)
{
  gint64 cpu;

  if (stk_str_length (word) == 1)
    return strchr ("KUHGg", *word.start) != NULL;
  return stk_str_has_prefix (word, "[") && stk_str_has_suffix (word, "]")
         && parse_id ((StkStr){ word.start + 1, word.end - 1 }, &cpu);
}

/* Commands hold spaces and digits, so this goes from the right. */
static gboolean
parse_thread (StkStr text, StkPerfHeading *heading)
{
  StkStr word;

  do
    {
      heading->command = stk_str_strip (text);
      word = stk_str_take_last_word (&text);
    }
  while (is_detail (word));

  if (!parse_ids (word, heading))
    return FALSE;
  heading->command = text;
  return TRUE;
}

static gboolean
is_event (StkStr word)
{
  return stk_str_length (word) > 1 && word.end[-1] == ':';
}

static void
parse_after_time (StkStr text, StkPerfHeading *heading)
{
  StkStr after_first = text;
  StkStr first = stk_str_take_word (&after_first);
  StkStr after_second = after_first;
  StkStr second = stk_str_take_word (&after_second);
  guint64 address;

  heading->rest = stk_str_strip (text);
  /* Without an event, a lone number may also be the address of the only frame. */
  if ((is_event (second) || stk_str_is_empty (second)
       || stk_str_parse_integer (second, 16, &address))
      && parse_decimal (first, &heading->period))
    {
      heading->rest = after_first;
      first = second;
      after_first = after_second;
    }
  if (is_event (first))
    {
      heading->event = (StkStr){ first.start, first.end - 1 };
      heading->rest = after_first;
    }
}

static gboolean
parse_before_event (StkStr text, StkPerfHeading *heading)
{
  StkStr before_period = text;

  if (parse_decimal (stk_str_take_last_word (&before_period), &heading->period)
      && parse_thread (before_period, heading) && !stk_str_is_empty (heading->command))
    return TRUE;
  heading->period = -1;
  return parse_thread (text, heading) && !stk_str_is_empty (heading->command);
}

gboolean
stk_perf_heading_parse (StkStr line, StkPerfHeading *heading)
{
  const char *start = line.start;

  for (const char *colon; (colon = stk_str_find (line, ':')) != NULL; line.start = colon + 1)
    {
      StkStr before = { start, colon + 1 };
      StkStr after = { colon + 1, line.end };
      StkStr word;

      if (after.start < after.end && !g_ascii_isspace (*after.start))
        continue;
      word = stk_str_take_last_word (&before);
      *heading = (StkPerfHeading){ before, -1, -1, -1, -1, { colon, colon } };
      if (parse_time (word, &heading->time_ns))
        {
          parse_thread (before, heading);
          parse_after_time (after, heading);
          return TRUE;
        }
      if (is_event (word) && parse_before_event (before, heading))
        {
          heading->event = (StkStr){ word.start, colon };
          heading->rest = stk_str_strip (after);
          return TRUE;
        }
    }
  return FALSE;
}

/* The last group in parentheses, which may hold more, as in "(/tmp/a (deleted))". */
static const char *
find_object (StkStr text)
{
  guint depth = 0;

  if (!stk_str_has_suffix (text, ")"))
    return NULL;
  for (const char *c = text.end; c-- > text.start;)
    {
      depth += *c == ')';
      if (*c == '(' && --depth == 0)
        return c == text.start || g_ascii_isspace (c[-1]) ? c : NULL;
    }
  return NULL;
}

gboolean
stk_perf_frame_parse (StkStr line, StkPerfFrame *frame)
{
  const char *open, *plus;
  guint64 offset;

  if (!stk_str_parse_integer (stk_str_take_word (&line), 16, &frame->address))
    return FALSE;

  open = find_object (line);
  frame->has_object = open != NULL;
  frame->object =
      open != NULL ? (StkStr){ open + 1, line.end - 1 } : (StkStr){ line.end, line.end };
  frame->symbol = stk_str_strip ((StkStr){ line.start, open != NULL ? open : line.end });

  plus = stk_str_find_last (frame->symbol, '+');
  if (plus != NULL && stk_str_has_prefix ((StkStr){ plus, frame->symbol.end }, "+0x")
      && stk_str_parse_integer ((StkStr){ plus + 3, frame->symbol.end }, 16, &offset))
    frame->symbol.end = plus;
  return TRUE;
}
