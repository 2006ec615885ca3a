/* The result of heap.h, apart from it so that the steps which fill it in need not know each other.
 */
#pragma once

#include "analysis/query/histogram.h"
#include "profile/profile.h"

/* Why memory was not freed, from the most to the least worrying. */
typedef enum
{
  STK_LEAK_STEADY,     /* it kept growing through the run */
  STK_LEAK_PASSING,    /* it grew for a while */
  STK_LEAK_ONCE,       /* it was allocated in one go */
  STK_LEAK_SUPPRESSED, /* it matches a suppression */
  STK_LEAK_RUNTIME,    /* libc or libstdc++ keeps it until exit */
  STK_LEAK_NONE,       /* all was freed */
} StkLeakKind;

typedef struct
{
  gint64 alloc_bytes;
  gint64 alloc_count;
  gint64 peak_bytes;
  gint64 leaked_bytes;
  gint64 leaked_count;
  gint64 lost_bytes; /* with what only its lost blocks point to, and its mappings and threads */
  gint64 lost_count;
  gint64 resident_bytes; /* that it first touched, whoever allocated them */
  gint64 temporary_count;
  gint64 growth_bytes; /* the leaked bytes that built up, apart from their largest burst */
  StkFunctionId function;
  StkLocationId location; /* 0 if the line is not known */
  StkStackId stack;       /* the one that leaked most, or else allocated most */
  StkLeakKind leak;
} StkHeapSite;

typedef struct
{
  StkProfile *profile;
  gboolean estimated;
  StkHeapSite total;      /* only its numbers are set */
  GArray *sites;          /* StkHeapSite: by lost bytes, then by kind and growth, then by bytes */
  guint32 *site_of_stack; /* an index into the sites, or G_MAXUINT32 */

  /* Empty for a file that holds only totals. */
  StkHistogram sizes;      /* blocks by size */
  StkHistogram size_bytes; /* bytes by size */
  StkHistogram lifetimes;  /* freed blocks by nanoseconds */
} StkHeapReport;
