/* Most sources know a frame by a name and a line, while the builder wants a function, a location
 * and a frame, each interned. These take the three steps at once.
 */
#pragma once

#include "profile/builder.h"

/* A line number from a file, or 0 if it can be none. */
static inline guint32
stk_to_line (gint64 number)
{
  return number > 0 && number <= G_MAXUINT32 ? number : 0;
}

/* A line of a function. It is inlined into @outer, unless that is 0. */
StkLocationId stk_intern_line (StkBuilder *builder,
                               StkFunctionId function,
                               StkStringId file,
                               gint64 line,
                               StkLocationId outer);
/* The frame of @function at a @line of its own file, which may be 0. */
StkFrameId stk_intern_source_frame (StkBuilder *builder, const StkFunction *function, gint64 line);
/* Adds to @caller a function that is inlined into its innermost one. */
StkStackId stk_push_inlined (StkBuilder *builder, StkStackId caller, StkLocation location);
/* The same for a bare name, which is taken to be of the same module. */
StkStackId stk_push_inlined_name (StkBuilder *builder, StkStackId caller, StkStringId name);
