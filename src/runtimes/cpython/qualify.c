/* Before 3.11 a code object has only its bare name, so that every class has an `__init__` of the
 * same name. The classes and functions around it are read from the source, by their indentation.
 */
#include "runtimes/cpython/private.h"

#include <string.h>

#define MAX_SCOPES 32
#define LOCALS ".<locals>."

typedef struct
{
  const char *name;
  uint32_t length;
  uint32_t indent;
  bool is_function;
} Scope;

typedef struct
{
  const char *next;
  const char *end;
  uint32_t line;
} Scanner;

static bool
take (Scanner *self, const char *text)
{
  size_t length = strlen (text);

  if ((size_t) (self->end - self->next) < length || memcmp (self->next, text, length) != 0)
    return false;
  self->next += length;
  return true;
}

static char
advance (Scanner *self)
{
  char c = self->next < self->end ? *self->next++ : '\n';

  self->line += c == '\n';
  return c;
}

static uint32_t
skip_blanks (Scanner *self)
{
  uint32_t count = 0;

  while (take (self, " ") || take (self, "\t"))
    count++;
  return count;
}

static void
skip_escaped (Scanner *self)
{
  take (self, "\r");
  advance (self);
}

static void
skip_string (Scanner *self, char quote)
{
  const char *closing = quote == '"' ? "\"\"\"" : "'''";

  if (!take (self, closing + 1))
    closing += 2;
  while (self->next < self->end && !take (self, closing))
    if (advance (self) == '\\')
      skip_escaped (self);
}

/* A statement goes on over the ends of lines within brackets and strings. */
static void
skip_statement (Scanner *self)
{
  for (int depth = 0; self->next < self->end;)
    {
      char c = advance (self);

      if (c == '\n' && depth <= 0)
        return;
      if (c == '"' || c == '\'')
        skip_string (self, c);
      else if (c == '\\')
        skip_escaped (self);
      else if (c == '#')
        while (self->next < self->end && *self->next != '\n')
          self->next++;
      else
        depth += (c == '(' || c == '[' || c == '{') - (c == ')' || c == ']' || c == '}');
    }
}

static bool
read_scope (Scanner *self, Scope *scope)
{
  if (take (self, "async "))
    skip_blanks (self);
  scope->is_function = take (self, "def ");
  if (!scope->is_function && !take (self, "class "))
    return false;

  skip_blanks (self);
  scope->name = self->next;
  while (self->next < self->end && strchr ("(: \t\r\n\\", *self->next) == NULL)
    self->next++;
  scope->length = self->next - scope->name;
  return true;
}

/* Returns the number of @scopes around the statement that holds @line. */
static uint32_t
find_scopes (Scanner *self, uint32_t line, Scope *scopes)
{
  uint32_t count = 0;

  while (self->next < self->end)
    {
      Scope scope = { .indent = skip_blanks (self) };
      bool is_blank = self->next == self->end || strchr ("#\r\n\f", *self->next) != NULL;
      bool opens_scope = read_scope (self, &scope);

      while (!is_blank && count > 0 && scopes[count - 1].indent >= scope.indent)
        count--;
      skip_statement (self);
      if (self->line > line)
        return count;
      if (opens_scope && count < MAX_SCOPES)
        scopes[count++] = scope;
    }
  return 0;
}

void
stk_cpython_qualify (StkFrameDescription *description, const char *source, size_t size)
{
  Scanner scanner = { source, source + size, 1 };
  Scope scopes[MAX_SCOPES];
  uint32_t count = find_scopes (&scanner, description->first_line, scopes);
  char *name = description->name;

  while (count-- > 0)
    {
      const char *separator = scopes[count].is_function ? LOCALS : ".";
      size_t length = scopes[count].length + strlen (separator);
      size_t name_size = strlen (name) + 1;

      if (length + name_size > sizeof description->name)
        return;
      memmove (name + length, name, name_size);
      memcpy (name, scopes[count].name, scopes[count].length);
      for (char *c = name + scopes[count].length; *separator != '\0';)
        *c++ = *separator++;
    }
}
