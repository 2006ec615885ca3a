/* Text for people: colour where it is wanted, and lines that fit. */
#pragma once

#include <glib.h>
#include <stdio.h>

typedef enum
{
  STK_STYLE_PLAIN,
  STK_STYLE_BOLD,
  STK_STYLE_DIM,
  STK_STYLE_ACCENT,
  STK_STYLE_WARNING,
  STK_STYLE_BAD,
  STK_STYLE_GOOD,
} StkStyle;

gboolean stk_terminal_is_interactive (FILE *stream);
/* That of the terminal, or else $COLUMNS, or else a generous one. */
guint stk_terminal_get_width (FILE *stream);

void stk_print_styled (FILE *stream, StkStyle style, const char *text);
/* Wraps @text at spaces. It starts at column @indent, and so does each further line. */
void stk_print_wrapped (FILE *stream, StkStyle style, guint indent, const char *text);
/* A wrapped paragraph on standard output. */
void stk_print_line (StkStyle style, const char *format, ...) G_GNUC_PRINTF (2, 3);
/* An empty line and a title. */
void stk_print_heading (const char *title);
