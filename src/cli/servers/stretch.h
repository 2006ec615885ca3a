/* Pyroscope tells a profile's kind from its sample types, makes a series of each label, and refuses
 * what is too large. So a stretch of a recording goes as several pprof files of one kind each, with
 * no label but the process's name, and with its lightest stacks summed up if there are too many.
 */
#pragma once

#include "profile/profile.h"

typedef struct
{
  gint64 from_us; /* since 1970 */
  gint64 until_us;
  gboolean is_last; /* what ended processes left allocated still counts as in use */
} StkStretchTimes;

/* Returns GBytes, one for each kind that is not empty. Every event of @profile counts, whatever its
 * time.
 */
GPtrArray *stk_stretch_encode (const StkProfile *profile, const StkStretchTimes *times);
