#include "cli/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "analysis/query/names.h"

#define DEFAULT_WIDTH 140
#define MIN_WIDTH 40
#define MAX_WIDTH 10000
#define MAX_PROSE_WIDTH 100

gboolean
stk_terminal_is_interactive (FILE *stream)
{
  return isatty (fileno (stream)) && g_strcmp0 (g_getenv ("TERM"), "dumb") != 0;
}

guint
stk_terminal_get_width (FILE *stream)
{
  const char *variable = g_getenv ("COLUMNS");
  guint64 width = variable != NULL ? g_ascii_strtoull (variable, NULL, 10) : 0;
  struct winsize size;

  if (ioctl (fileno (stream), TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
    width = size.ws_col;
  return width > 0 ? CLAMP (width, MIN_WIDTH, MAX_WIDTH) : DEFAULT_WIDTH;
}

static gboolean
wants_color (FILE *stream)
{
  const char *no_color = g_getenv ("NO_COLOR");

  return (no_color == NULL || *no_color == '\0') && stk_terminal_is_interactive (stream);
}

void
stk_print_styled (FILE *stream, StkStyle style, const char *text)
{
  static const char *const codes[] = {
    [STK_STYLE_BOLD] = "1",     [STK_STYLE_DIM] = "2",  [STK_STYLE_ACCENT] = "36",
    [STK_STYLE_WARNING] = "33", [STK_STYLE_BAD] = "31", [STK_STYLE_GOOD] = "32",
  };

  if (style != STK_STYLE_PLAIN && wants_color (stream))
    fprintf (stream, "\033[%sm%s\033[0m", codes[style], text);
  else
    fputs (text, stream);
}

/* The length of the first word. A number keeps its unit. */
static gsize
measure_word (const char *text)
{
  gsize length = strcspn (text, " ");

  if (length > 0 && g_ascii_isdigit (text[length - 1]) && text[length] == ' ')
    length += 1 + strcspn (text + length + 1, " ");
  return length;
}

void
stk_print_wrapped (FILE *stream, StkStyle style, guint indent, const char *text)
{
  guint width = MIN (stk_terminal_get_width (stream), MAX_PROSE_WIDTH);
  g_autoptr (GString) lines = g_string_new (NULL);
  guint column = indent;

  while (*text != '\0')
    {
      g_autofree char *word = g_strndup (text, measure_word (text));
      guint word_width = stk_text_get_width (word);

      if (column > indent && column + 1 + word_width > width)
        {
          g_string_append_printf (lines, "\n%*s", indent, "");
          column = indent;
        }
      else if (column > indent)
        {
          g_string_append_c (lines, ' ');
          column++;
        }
      g_string_append (lines, word);
      column += word_width;
      text += strlen (word);
      text += strspn (text, " ");
    }
  stk_print_styled (stream, style, lines->str);
  fputc ('\n', stream);
}

void
stk_print_line (StkStyle style, const char *format, ...)
{
  g_autofree char *text = NULL;
  va_list arguments;

  va_start (arguments, format);
  text = g_strdup_vprintf (format, arguments);
  va_end (arguments);
  stk_print_wrapped (stdout, style, 0, text);
}

void
stk_print_heading (const char *title)
{
  putchar ('\n');
  stk_print_wrapped (stdout, STK_STYLE_BOLD, 0, title);
}
