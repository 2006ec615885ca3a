/* A runtime describes its frames one at a time and by id: a function and a line, and perhaps the id
 * of the frame that it was inlined into, which may come later. This keeps the descriptions, and
 * makes a frame of the profile from a chain of them when it is first wanted.
 */
#pragma once

#include "profile/builder.h"

typedef struct _StkScriptFrames StkScriptFrames;

StkScriptFrames *stk_script_frames_new (StkBuilder *builder);
void stk_script_frames_free (StkScriptFrames *self);

/* @outer is an id, or 0. A hidden frame is left out of the chains that it is in. */
void stk_script_frames_add (
    StkScriptFrames *self, guint64 id, StkLocation location, guint64 outer, gboolean is_hidden);
gboolean stk_script_frames_contain (StkScriptFrames *self, guint64 id);

/* Returns 0 for an id that has not been added. */
StkFrameId stk_script_frames_get (StkScriptFrames *self, guint64 id);
/* Whether all of its chain is hidden. It has a frame nonetheless. */
gboolean stk_script_frames_is_hidden (StkScriptFrames *self, guint64 id);
