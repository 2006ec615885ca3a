#include "formats/pprof/pprof-schema.h"

#include "analysis/metrics/metric.h"

static const char *const pairs[][2] = {
  { "alloc_objects", STK_METRIC_ALLOC_COUNT },  { "alloc_space", STK_METRIC_ALLOC_BYTES },
  { "inuse_objects", STK_METRIC_LEAKED_COUNT }, { "inuse_space", STK_METRIC_LEAKED_BYTES },
  { "contentions", STK_METRIC_LOCK_COUNT },     { "delay", STK_METRIC_LOCK_WAIT },
};

static const char *
translate (const char *name, guint side)
{
  for (guint i = 0; i < G_N_ELEMENTS (pairs); i++)
    if (g_str_equal (name, pairs[i][side]))
      return pairs[i][1 - side];
  return name;
}

const char *
stk_pprof_type_to_metric (const char *type)
{
  return translate (type, 0);
}

const char *
stk_pprof_metric_to_type (const char *metric)
{
  return translate (metric, 1);
}
