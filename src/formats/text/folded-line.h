/* A folded line is "root;caller;leaf COUNT", and names may hold anything. So much other text ends
 * in a number too, "1 500" may be one count or two, and "1.500" is 1500 in many countries. This
 * tells them apart by what a file's other lines look like, and refuses what is still ambiguous.
 */
#pragma once

#include "formats/io/import.h"

typedef struct
{
  gint64 whole;
  double fraction;
} StkFoldedCount;

/* What has been seen of a file's counts. */
typedef struct
{
  gboolean has_two; /* before and after, as difffolded.pl writes them */

  /*< private >*/
  guint64 spaced_line;  /* the first whose count looks like "1 500", */
  guint64 pointed_line; /* and like "1.500" */
  gboolean has_whole;
  gboolean rules_out_spaces;
  gboolean rules_out_points;
} StkFoldedStyle;

gboolean stk_folded_recognise (const StkHead *head);
StkFoldedStyle stk_folded_style_guess (const StkHead *head);

/* Gives the next line's stack, and its count or counts, the last first. Skips and reports lines
 * that have none. Returns FALSE at the end, with an error if the counts can't be trusted.
 */
gboolean stk_folded_read_line (StkImport *import,
                               StkFoldedStyle *style,
                               StkStr *stack,
                               StkFoldedCount counts[2],
                               GError **error);
