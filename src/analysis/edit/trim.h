/* A recording is often far larger than the part worth keeping or sending. Trimming makes a profile
 * of what a selection keeps.
 */
#pragma once

#include <gio/gio.h>

#include "analysis/query/selection.h"
#include "profile/builder.h"

/* Keeps the events of every metric within the selection's time range and threads, with its
 * transforms applied to their stacks, and only the names that those events use. The range's start
 * becomes time 0. Blocks that were allocated before it are left out, and so are frees after its
 * end.
 */
StkProfile *stk_trim (const StkProfile *profile,
                      const StkSelection *selection,
                      GCancellable *cancellable,
                      GError **error);

/* The same, for a caller that has more to add. It has no notice about the missing blocks. */
StkBuilder *stk_trim_to_builder (const StkProfile *profile,
                                 const StkSelection *selection,
                                 GCancellable *cancellable);
