#include "formats/perf/perf-script-line.h"

#include "formats/io/import.h"

#define NS_DIGITS 9
/* With the blanks before them. Ids are narrower than the first, and commands than the second. */
#define PERIOD_WIDTH 10
#define ADDRESS_WIDTH 17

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

/* The processor, the letters of the "misc" field, or the date or the time of day. */
static gboolean
is_detail (StkStr word)
{
  gint64 number;

  if (stk_str_length (word) == 1)
    return strchr ("KUHGg", *word.start) != NULL;
  if (stk_str_length (word) >= strlen ("00:00:00")
      && (word.start[2] == ':' || word.start[4] == '-'))
    return parse_decimal ((StkStr){ word.start, word.start + 2 }, &number);
  return stk_str_has_prefix (word, "[") && stk_str_has_suffix (word, "]")
         && parse_id ((StkStr){ word.start + 1, word.end - 1 }, &number);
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

/* Of a @word in @text, with the spaces before it. */
static gsize
get_width (StkStr text, StkStr word)
{
  while (word.start > text.start && word.start[-1] == ' ')
    word.start--;
  return stk_str_length (word);
}

static gboolean
is_event (StkStr word)
{
  return stk_str_length (word) > 1 && word.end[-1] == ':';
}

static void
parse_after_time (StkStr text, StkPerfHeading *heading)
{
  StkStr rest = text;
  StkStr first = stk_str_take_word (&rest);
  StkStr second = stk_str_take_word (&rest);
  guint64 address;

  heading->rest = text;
  /* Without an event, a lone number may also be the address of the only frame. */
  if ((is_event (second)
       || (get_width (text, first) < ADDRESS_WIDTH
           && (get_width (text, first) >= PERIOD_WIDTH || stk_str_is_empty (second)
               || stk_str_parse_integer (second, 16, &address))))
      && parse_decimal (first, &heading->period))
    {
      heading->rest.start = first.end;
      first = second;
    }
  if (is_event (first))
    {
      heading->event = (StkStr){ first.start, first.end - 1 };
      heading->rest.start = first.end;
    }
}

/* Returns whether there is a command and an id. */
static gboolean
parse_before_event (StkStr text, StkPerfHeading *heading)
{
  StkStr before = text, last = stk_str_take_last_word (&before);
  StkPerfHeading with_period = *heading;

  if (parse_decimal (last, &with_period.period)
      && ((parse_thread (before, &with_period) && !stk_str_is_empty (with_period.command))
          || get_width (text, last) >= PERIOD_WIDTH))
    *heading = with_period;
  else
    parse_thread (text, heading);
  return heading->tid >= 0 && !stk_str_is_empty (heading->command);
}

gboolean
stk_perf_heading_parse (StkStr line, StkPerfHeading *heading)
{
  const char *start = line.start;
  StkPerfHeading first = { .event = { start, start } };

  for (const char *colon; (colon = stk_str_find (line, ':')) != NULL; line.start = colon + 1)
    {
      StkStr before = { start, colon + 1 };
      StkStr after = { colon + 1, line.end };
      StkStr word;

      if (after.start < after.end && !g_ascii_isspace (*after.start))
        continue;
      word = stk_str_take_last_word (&before);
      *heading = (StkPerfHeading){ before, -1, -1, -1, -1, { colon, colon }, after };
      if (parse_time (word, &heading->time_ns))
        {
          parse_thread (before, heading);
          parse_after_time (after, heading);
          return TRUE;
        }
      if (!is_event (word))
        continue;
      heading->event = (StkStr){ word.start, colon };
      if (parse_before_event ((StkStr){ start, word.start }, heading))
        return TRUE;
      if (stk_str_is_empty (first.event))
        first = *heading;
    }
  *heading = first;
  return !stk_str_is_empty (first.event);
}

/* Takes all up to the end of the next padded address, which it gives. */
static gboolean
take_address (StkStr *text, StkStr *word)
{
  guint64 address;

  for (StkStr rest = *text; !stk_str_is_empty (*word = stk_str_take_word (&rest));)
    if (get_width (*text, *word) >= ADDRESS_WIDTH && stk_str_parse_integer (*word, 16, &address))
      {
        text->start = word->end;
        return TRUE;
      }
  return FALSE;
}

void
stk_perf_heading_parse_bare (StkStr line, StkPerfHeading *heading)
{
  StkStr rest = line, address, before = line;

  if (take_address (&rest, &address))
    before.end = address.end - get_width (line, address);
  *heading =
      (StkPerfHeading){ before, -1, -1, -1, -1, { line.end, line.end }, { before.end, line.end } };
  parse_before_event (before, heading);
}

gboolean
stk_perf_frame_parse (StkStr line, StkPerfFrame *frame)
{
  if (!stk_str_parse_integer (stk_str_take_word (&line), 16, &frame->address))
    return FALSE;
  frame->object = (StkStr){ line.end, line.end };
  frame->has_object = stk_str_take_last_group (&line, &frame->object);
  frame->symbol = stk_str_without_offset (line);
  return TRUE;
}

/* The data's address and a weight may come before the frame, and registers, branches, bytes of code
 * and a physical address after it. Of those only the data's address may have a symbol.
 */
gboolean
stk_perf_frame_find (StkStr text, StkPerfFrame *frame)
{
  static const char *const later_fields[] = { " ABI:", " ilen:", " insn:", " 0x", "\t IPC:", "  " };
  StkStr word, next, found = { 0 };
  gboolean has_symbol = FALSE, has_next = take_address (&text, &next);

  while (has_next)
    {
      StkStr field = { (word = next).start, text.end };

      has_next = take_address (&text, &next);
      field.end = has_next ? next.start : field.end;
      for (guint i = 0; i < G_N_ELEMENTS (later_fields); i++)
        field.end =
            memmem (field.start, stk_str_length (field), later_fields[i], strlen (later_fields[i]))
                ?: field.end;
      field = stk_str_strip (field);
      if (field.end > word.end || !has_symbol)
        found = field;
      has_symbol |= field.end > word.end;
    }
  if (found.start != NULL && stk_str_find (found, ')') != NULL
      && (stk_str_contains (found, " (/") || stk_str_contains (found, " ([")))
    found.end = stk_str_find_last (found, ')') + 1;
  return found.start != NULL && stk_perf_frame_parse (found, frame);
}

gboolean
stk_perf_chain_frame_parse (StkStr line, StkPerfFrame *frame)
{
  return stk_str_length (line) >= ADDRESS_WIDTH && *line.start == '\t'
         && stk_perf_frame_parse (line, frame) && g_ascii_isxdigit (line.start[ADDRESS_WIDTH - 1])
         && (stk_str_is_empty (frame->symbol)
             || frame->symbol.start == line.start + ADDRESS_WIDTH + 1);
}
