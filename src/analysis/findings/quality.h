/* Lost samples, cut stacks and missing names make a profile look complete when it is not. These
 * notes say how far it can be trusted, and what would make it better.
 */
#pragma once

#include "analysis/metrics/metric.h"

typedef struct
{
  char *kind; /* for scripts: "lost-samples" */
  char *text;
  char *remedy; /* may be empty */
} StkQualityNote;

/* The profile's own notices and what its numbers show, as StkQualityNote. Empty if all is well. */
GPtrArray *
stk_quality_notes_new (const StkProfile *profile, GCancellable *cancellable, GError **error);

/* Whether the profile holds no event that any metric counts. */
gboolean stk_profile_is_empty (const StkProfile *profile);

/* How much longer running took because threads had to wait for a CPU: 1 or more. */
double stk_profile_get_stretch (const StkProfile *profile);
