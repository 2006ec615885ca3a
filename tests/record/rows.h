/* Sums up a profile's sample rows. */
#pragma once

#include "profile/profile.h"

/* Which rows to sum. Zero members select everything. */
typedef struct
{
  const char *stack;  /* a regular expression on ";root;…;leaf;" */
  const char *thread; /* its name */
  StkThreadId thread_id;
  guint states; /* bits by StkThreadState */
} Rows;

#define RUNNING (1U << STK_STATE_RUNNING)
#define WAITING (~RUNNING)

typedef struct
{
  gint64 weight_ns;
  gint64 count;
} Sum;

Sum sum_rows (const StkProfile *profile, Rows rows);
#define weigh(profile, ...) (sum_rows ((profile), (Rows){ __VA_ARGS__ }).weight_ns)
#define count_samples(profile, ...) (sum_rows ((profile), (Rows){ __VA_ARGS__ }).count)

gint64 get_lifetime (const StkProfile *profile, StkThreadId thread);
