/* The profiler's own library is in the target's stacks, but is no part of the user's program. Its
 * frames are left out, except where it does libc's work in libc's place.
 */
#pragma once

#include "stacks/frame-query.h"

typedef struct
{
  char *suffix; /* of its path; NULL if there is no such library */
} StkHiddenLibrary;

/* An StkFrameLink. */
gboolean
stk_hidden_library_name_frame (gpointer data, const StkFrameQuery *query, StkFrameAnswer *answer);

/* Whether the library calls the function of @frame for its own sake, and not for the program's. */
gboolean stk_hidden_library_is_helper (StkBuilder *builder, StkFrameId frame);
