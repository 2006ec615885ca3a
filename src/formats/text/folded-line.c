#include "config.h"

#include "formats/text/folded-line.h"

#include <glib/gi18n.h>
#include <math.h>

#include "base/error.h"

#define MAX_COUNT 9e18
#define GROUP_SIZE 3

static gboolean
parse_count (StkStr text, StkFoldedCount *count)
{
  guint64 whole;
  double real;

  if (stk_str_parse_integer (text, 10, &whole) && whole <= G_MAXINT64)
    *count = (StkFoldedCount){ (gint64) whole, 0 };
  else if (stk_str_parse_real (text, &real) && fabs (real) < MAX_COUNT)
    *count = (StkFoldedCount){ (gint64) real, real - trunc (real) };
  else
    return FALSE;
  return TRUE;
}

static gboolean
is_count (StkStr text)
{
  StkFoldedCount count;

  return parse_count (text, &count);
}

/* "1,5", "1,500", "1'500", "15,", or digits around a space that doesn't break. */
static gboolean
is_misspelt_count (StkStr text)
{
  for (const char *c = text.start; c < text.end; c++)
    if (!g_ascii_isdigit (*c)
        && (c == text.start || strchr (",;.'_\u00a0\u202f\u2009\u2019", *c) == NULL))
      return FALSE;
  return !stk_str_is_empty (text) && !is_count (text);
}

/* The number that one space parts from the @count after it, or nothing. */
static StkStr
get_number_before (StkStr stack, StkStr count)
{
  StkStr word;

  if (stk_str_is_empty (stack) || stack.end + 1 != count.start || !g_ascii_isdigit (stack.end[-1]))
    return (StkStr){ 0 };
  word = stk_str_take_last_word (&stack);
  return is_count (word) && !stk_str_is_empty (stack) ? word : (StkStr){ 0 };
}

static gboolean
is_comment (StkStr line)
{
  return stk_str_has_prefix (line, "#") || stk_str_has_prefix (line, "// ");
}

/* Columns and sentences are not. */
static gboolean
is_like_a_name (StkStr name)
{
  guint n_spaces = 0;
  gboolean has_brackets = FALSE;

  if (stk_str_is_empty (name) || (g_ascii_isdigit (*name.start) && !stk_str_has_prefix (name, "0x"))
      || (!stk_str_contains (name, "operator")
          && (strchr (":,=|-", name.end[-1]) != NULL || stk_str_contains (name, "=\""))))
    return FALSE;
  for (const char *c = name.start; c < name.end; c++)
    {
      if ((guchar) *c < ' ' || (*c == ' ' && c > name.start && c[-1] == ' '))
        return FALSE;
      n_spaces += *c == ' ';
      has_brackets |= *c == '(' || *c == '<' || *c == '[';
    }
  return has_brackets || (n_spaces <= 2 && stk_str_find (name, ',') == NULL);
}

static gboolean
is_like_a_stack (StkStr stack)
{
  guint n_frames = 0, n_names = 0;

  for (; n_frames < 16 && !stk_str_is_empty (stack); n_frames++)
    {
      StkStr name = stk_str_take_until (&stack, ';');

      n_names += (n_frames == 0 || !stk_str_has_prefix (name, " ")) && is_like_a_name (name);
    }
  return n_frames > 1 && 2 * n_names >= n_frames;
}

static gboolean
is_padded (const StkHead *head, StkStr name, StkStr count)
{
  return stk_str_has_suffix ((StkStr){ (const char *) head->bytes, name.start }, "   ")
         || stk_str_has_suffix ((StkStr){ name.end, count.start }, "   ");
}

/* Without semicolons there is little to go by, so then every line has to fit. */
gboolean
stk_folded_recognise (const StkHead *head)
{
  StkStr lines = stk_head_get_lines (head), line;
  guint n_lines = 0, n_counted = 0, n_stacks = 0, n_names = 0;

  while (stk_str_take_content_line (&lines, &line))
    {
      gboolean is_skipped = is_comment (line);
      StkStr count = stk_str_take_last_word (&line), before = get_number_before (line, count);

      n_lines += !is_skipped;
      if (is_skipped || stk_str_is_empty (line) || !(is_count (count) || is_misspelt_count (count)))
        continue;
      if (before.start != NULL)
        stk_str_take_last_word (&line);
      n_counted++;
      n_stacks += is_like_a_stack (line);
      n_names += stk_str_find (line, ';') == NULL && is_like_a_name (line)
                 && !is_padded (head, line, count);
    }
  if (n_stacks == 0)
    return n_counted == n_lines && 4 * n_names > 3 * n_lines;
  return 2 * (n_stacks + n_names) >= n_lines
         && (n_counted >= n_lines - n_lines / 8 || 4 * n_stacks >= n_lines);
}

StkFoldedStyle
stk_folded_style_guess (const StkHead *head)
{
  StkStr lines = stk_head_get_lines (head), line;
  gboolean may_be_groups = TRUE;

  while (stk_str_take_content_line (&lines, &line))
    {
      gboolean is_skipped = is_comment (line);
      StkStr count = stk_str_take_last_word (&line), before = get_number_before (line, count);

      if (is_skipped || !is_count (count))
        continue;
      if (before.start == NULL
          || (*count.start == '0' && stk_str_length (count) == GROUP_SIZE && count.start[1] != '.'))
        return (StkFoldedStyle){ 0 };
      may_be_groups &=
          stk_str_length (count) == GROUP_SIZE
          && (stk_str_length (before) < GROUP_SIZE
              || (stk_str_take_last_word (&line), get_number_before (line, before).start != NULL));
    }
  return (StkFoldedStyle){ .has_two = !may_be_groups };
}

static void
note_style (StkFoldedStyle *self, StkStr stack, StkStr count, guint64 line_number)
{
  const char *point = stk_str_find (count, '.');
  gsize n_digits = (point != NULL ? point : count.end) - count.start;
  StkStr before = get_number_before (stack, count);
  gboolean has_group_after_space =
      before.start != NULL && stk_str_length (before) <= GROUP_SIZE && n_digits == GROUP_SIZE;
  gboolean has_group_after_point =
      point != NULL && count.end - point == GROUP_SIZE + 1 && *count.start != '0';

  self->has_whole |= point == NULL;
  self->rules_out_spaces |=
      n_digits > GROUP_SIZE || (before.start != NULL && !has_group_after_space);
  self->rules_out_points |= n_digits > GROUP_SIZE || (point != NULL && !has_group_after_point);
  if (self->spaced_line == 0 && has_group_after_space)
    self->spaced_line = line_number;
  if (self->pointed_line == 0 && has_group_after_point)
    self->pointed_line = line_number;
}

static gboolean
fail_on_line (guint64 number, const char *fault, GError **error)
{
  g_set_error (error, STK_ERROR, STK_ERROR_CORRUPT, _ ("Line %llu: %s"),
               (unsigned long long) number, fault);
  return FALSE;
}

gboolean
stk_folded_read_line (StkImport *import,
                      StkFoldedStyle *style,
                      StkStr *stack,
                      StkFoldedCount counts[2],
                      GError **error)
{
  while (stk_import_read_line (import, stack))
    {
      guint64 number = stk_input_get_line_number (import->input);
      StkStr count;

      if (is_comment (*stack))
        continue;
      count = stk_str_take_last_word (stack);
      if (G_UNLIKELY (stk_str_is_empty (*stack) || !parse_count (count, &counts[0])))
        {
          /* A file that is cut short may end in "worker 2;". */
          if (!stk_str_is_empty (*stack) && is_misspelt_count (count)
              && !(stk_input_is_line_unfinished (import->input) && count.end[-1] == ';'))
            return fail_on_line (
                number,
                _ ("its count has a comma or another separator; write a decimal comma as "
                   "a point, and thousands without any"),
                error);
          stk_import_skip_line (import);
        }
      else if (!style->has_two)
        return note_style (style, *stack, count, number), TRUE;
      else if (parse_count (stk_str_take_last_word (stack), &counts[1])
               && !stk_str_is_empty (*stack))
        return TRUE;
      else if (stk_input_is_line_unfinished (import->input))
        stk_import_skip_line (import);
      else
        return fail_on_line (number, _ ("it has one count, and the lines before it have two"),
                             error);
    }

  if (style->spaced_line != 0 && !style->rules_out_spaces)
    return fail_on_line (
        style->spaced_line,
        _ ("its count seems to have a space between thousands, as in “1 500”; take that "
           "out, or, if the first number ends a name, put a second space in"),
        error);
  if (style->pointed_line != 0 && style->has_whole && !style->rules_out_points)
    return fail_on_line (
        style->pointed_line,
        _ ("its count seems to have a point between thousands, as in “1.500”; take that "
           "out, or, for a fraction, add a 0"),
        error);
  return FALSE;
}
