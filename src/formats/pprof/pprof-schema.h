/* The fields of pprof's messages, and its names for metrics. Text is an index into the strings. */
#pragma once

#include <glib.h>

enum
{
  STK_PPROF_SAMPLE_TYPE = 1,
  STK_PPROF_SAMPLE,
  STK_PPROF_MAPPING,
  STK_PPROF_LOCATION,
  STK_PPROF_FUNCTION,
  STK_PPROF_STRING,
  STK_PPROF_DROP_FRAMES,
  STK_PPROF_KEEP_FRAMES,
  STK_PPROF_START_NS,
  STK_PPROF_DURATION_NS,
  STK_PPROF_PERIOD_TYPE,
  STK_PPROF_PERIOD,
  STK_PPROF_DEFAULT_SAMPLE_TYPE = 14,
};

enum
{
  STK_PPROF_TYPE_NAME = 1,
  STK_PPROF_TYPE_UNIT,
};

enum
{
  STK_PPROF_SAMPLE_LOCATIONS = 1, /* from the innermost */
  STK_PPROF_SAMPLE_VALUES,
  STK_PPROF_SAMPLE_LABEL,
};

enum
{
  STK_PPROF_LABEL_KEY = 1,
  STK_PPROF_LABEL_TEXT,
  STK_PPROF_LABEL_NUMBER,
};

/* Of a mapping, a location or a function. */
#define STK_PPROF_ID 1

enum
{
  STK_PPROF_MAPPING_START = 2,
  STK_PPROF_MAPPING_END,
  STK_PPROF_MAPPING_FILE_OFFSET,
  STK_PPROF_MAPPING_PATH,
  STK_PPROF_MAPPING_BUILD_ID,
  STK_PPROF_MAPPING_HAS_FUNCTIONS,
  STK_PPROF_MAPPING_HAS_FILES,
  STK_PPROF_MAPPING_HAS_LINES,
  STK_PPROF_MAPPING_HAS_INLINES,
};

enum
{
  STK_PPROF_LOCATION_MAPPING = 2,
  STK_PPROF_LOCATION_ADDRESS,
  STK_PPROF_LOCATION_LINE, /* repeated, from the innermost */
};

enum
{
  STK_PPROF_LINE_FUNCTION = 1,
  STK_PPROF_LINE_NUMBER,
};

enum
{
  STK_PPROF_FUNCTION_NAME = 2,
  STK_PPROF_FUNCTION_LINKER_NAME,
  STK_PPROF_FUNCTION_FILE,
  STK_PPROF_FUNCTION_FIRST_LINE,
};

/* The names are those of Go's runtime, which stores of profiles expect. Any other stays as it is.
 */
const char *stk_pprof_type_to_metric (const char *type);
const char *stk_pprof_metric_to_type (const char *metric);
