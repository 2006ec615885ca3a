/* The names that Go's runtime, and the stores that collect profiles, give to Stoker's metrics. */
#pragma once

#include <glib.h>

/* A name that only one side has stays as it is. */
const char *stk_pprof_type_to_metric (const char *type);
const char *stk_pprof_metric_to_type (const char *metric);
