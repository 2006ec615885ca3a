/* The cost of each line of a function's file, and in a comparison what the line cost before.
 *
 * A fix moves the lines below it, so an earlier line number may now mean another line. If the file
 * was seen as it was then, a line is found again by its text; if not, by its distance from the
 * function's first line.
 */
#pragma once

#include "analysis/trees/functions.h"
#include "app/model/source-file.h"

typedef struct
{
  gint64 before;
  gint64 after;
} StkLineChange;

/* A table from line numbers of @path to their StkLineChange. What the lines that were changed or
 * removed cost before is under line 0. @earlier and @file, which is @path as it is now, may be
 * NULL.
 */
GHashTable *stk_line_costs_new (const StkFunctionDetails *details,
                                const StkFunctionDetails *earlier,
                                StkStringId path,
                                const StkSourceFile *file);
