/* Writes the tables that all threads of a Firefox Profiler file share. */
#pragma once

#include "formats/io/output.h"

/* A column of a table, from an expression for its cell at row i. */
#define STK_FIREFOX_COLUMN(output, name, n_rows, write_cell)                                       \
  G_STMT_START                                                                                     \
  {                                                                                                \
    stk_output_text (output, ",\n\"" name "\":[");                                                 \
    for (guint32 i = 0; i < (n_rows); i++)                                                         \
      {                                                                                            \
        stk_output_comma (output);                                                                 \
        write_cell;                                                                                \
      }                                                                                            \
    stk_output_text (output, "]");                                                                 \
  }                                                                                                \
  G_STMT_END

/* Writes the start of a table, as a member of an object. Columns follow, and then a brace. */
void stk_firefox_open_table (StkOutput *output, const char *name, guint32 n_rows);

/* The first categories of the file; those of marks follow. */
#define STK_FIREFOX_CATEGORIES                                                                     \
  "{\"name\":\"Other\",\"color\":\"grey\",\"subcategories\":[\"Other\"]},"                         \
  "{\"name\":\"Program\",\"color\":\"yellow\",\"subcategories\":[\"Other\"]},"                     \
  "{\"name\":\"Kernel\",\"color\":\"orange\",\"subcategories\":[\"Other\"]},"                      \
  "{\"name\":\"JIT\",\"color\":\"green\",\"subcategories\":[\"Other\"]}"

typedef enum
{
  STK_FIREFOX_OTHER,
  STK_FIREFOX_PROGRAM,
  STK_FIREFOX_KERNEL,
  STK_FIREFOX_JIT,
  STK_FIREFOX_N_CATEGORIES
} StkFirefoxCategory;

/* Writes the members "libs" and "shared", in which strings keep their ids. Returns the file's index
 * for each of the profile's stacks.
 */
guint32 *stk_firefox_write_tables (StkOutput *output, const StkProfile *profile);
