/* A method's instructions have only its bare name, so that every class has an `initialize` of the
 * same name. The classes and modules around it are read from the source, by their indentation.
 */
#include "runtimes/ruby/private.h"

#include <string.h>

typedef struct
{
  const char *next;
  const char *end;
  size_t indent;
} Line;

static bool
take (Line *self, const char *text)
{
  size_t length = strlen (text);

  if ((size_t) (self->end - self->next) < length || memcmp (self->next, text, length) != 0)
    return false;
  self->next += length;
  return true;
}

static size_t
measure_name (const Line *self)
{
  const char *c = self->next;

  while (c < self->end && strchr (" \t\r\n<;#(.=", *c) == NULL)
    c++;
  return c - self->next;
}

/* The line that starts at @start, without its indentation and what may stand before a `def`. */
static Line
read_line (const char *start, const char *end)
{
  Line line = { start, end };

  while (take (&line, " ") || take (&line, "\t"))
    line.indent++;
  if (!take (&line, "private ") && !take (&line, "protected "))
    take (&line, "private_class_method ");
  return line;
}

static void
insert (StkFrameDescription *description, size_t place, const char *text, size_t length)
{
  char *rest = description->name + place;

  if (strlen (description->name) + length >= sizeof description->name)
    return;
  memmove (rest + length, rest, strlen (rest) + 1);
  memcpy (rest, text, length);
}

/* In "block (2 levels) in total", where "total" starts. */
static size_t
find_method_name (const char *label)
{
  const char *space = strrchr (label, ' ');

  return space != NULL ? space + 1 - label : 0;
}

/* Each line that opens or closes something at less indentation is a step outwards. */
void
stk_ruby_qualify (StkFrameDescription *description, const char *source, size_t size)
{
  size_t place = find_method_name (description->name);
  const char *end = source + size, *start = source;
  const char *separator = NULL; /* until the method has been found */
  size_t indent = SIZE_MAX;

  for (uint32_t n_left = description->first_line; n_left > 1 && start < end;)
    n_left -= *start++ == '\n';

  while (indent > 0)
    {
      Line line = read_line (start, end);
      bool is_step = line.indent < indent;

      if (is_step && take (&line, "def "))
        separator = separator != NULL ? separator : take (&line, "self.") ? "." : "#";
      else if (is_step && take (&line, "class << "))
        separator = separator != NULL && *separator == '#' ? "." : separator;
      else if (is_step && (take (&line, "class ") || take (&line, "module ")))
        {
          if (separator == NULL)
            return;
          insert (description, place, separator, strlen (separator));
          insert (description, place, line.next, measure_name (&line));
          separator = "::";
        }
      else
        is_step &= indent == SIZE_MAX || (take (&line, "end") && measure_name (&line) == 0);

      if (is_step)
        indent = line.indent;
      if (start == source)
        return;
      for (start--; start > source && start[-1] != '\n';)
        start--;
    }
}
