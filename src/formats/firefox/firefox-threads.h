/* What the Firefox Profiler's processed format and Gecko's have in common: samples, markers and
 * counters. The first keeps a table as columns, and the second as rows with a schema.
 */
#pragma once

#include "base/id-map.h"
#include "formats/io/json.h"

typedef struct
{
  StkJson data;
  gint64 position; /* in each row of the data, or -1 if the data is the column itself */
} StkFirefoxColumn;

guint32 stk_firefox_table_get_length (StkJson table);
StkFirefoxColumn stk_firefox_table_get_column (StkJson table, const char *name);

static inline StkJson
stk_firefox_cell (StkFirefoxColumn column, gint64 row)
{
  StkJson item = stk_json_at (column.data, row);

  return column.position < 0 ? item : stk_json_at (item, column.position);
}

typedef struct
{
  StkImport *import;
  StkIdMap *processes;
  StkJson meta;
  double offset_ms; /* of this process's clock */
  /* The tables that the thread being read refers to. */
  StkJson strings;
  GArray *stacks; /* StkStackId */
} StkFirefoxReader;

StkModuleId stk_firefox_intern_library (StkBuilder *builder, StkJson library);

gboolean stk_firefox_add_thread (StkFirefoxReader *self, StkJson json, GError **error);
/* @pid is for the counters that name none. */
void stk_firefox_add_counters (StkFirefoxReader *self, StkJson counters, StkJson pid);
void stk_firefox_finish (StkFirefoxReader *self);
