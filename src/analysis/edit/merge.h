/* A client and its server, or several runs, are often recorded apart and by different tools.
 * Merging makes one profile of them, which every view can show.
 */
#pragma once

#include <gio/gio.h>

#include "profile/profile.h"

/* Each profile keeps its own processes and threads, and all start at time 0. What belongs to no
 * process gets one, named by the profile's entry in @names. Where a pid is taken, ten million is
 * added to it and its tids until it is free. Beside profiles with times, one without them counts in
 * full in every range.
 */
StkProfile *stk_merge (const StkProfile *const *profiles,
                       const char *const *names,
                       guint n_profiles,
                       GCancellable *cancellable,
                       GError **error);
