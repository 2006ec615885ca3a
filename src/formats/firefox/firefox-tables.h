/* Writes the tables that all threads of a Firefox Profiler file share. */
#pragma once

#include "formats/io/json-writer.h"

/* A column of a table, from an expression for its cell at row i. */
#define STK_FIREFOX_COLUMN(json, name, n_rows, write_cell)                                         \
  G_STMT_START                                                                                     \
  {                                                                                                \
    stk_json_open_array (json, name);                                                              \
    for (guint32 i = 0; i < (n_rows); i++)                                                         \
      (write_cell);                                                                                \
    stk_json_close_array (json);                                                                   \
  }                                                                                                \
  G_STMT_END

/* Opens a table's object, in which its columns follow. */
void stk_firefox_open_table (StkJsonWriter *json, const char *name, guint32 n_rows);

/* The first categories of the file; those of marks follow. */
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
guint32 *stk_firefox_write_tables (StkJsonWriter *json, const StkProfile *profile);
