/* Turns the frames of Sysprof's rings into the profile's marks, readings and log lines.
 *
 * A library may send several marks for each turn of its main loop, which would swamp a capture. So
 * each second has a budget of rows, beyond which only marks of a noticeable length are kept.
 */
#pragma once

#include "record/session/session.h"

typedef struct _StkSysprofFrames StkSysprofFrames;

StkSysprofFrames *stk_sysprof_frames_new (StkSession *session);
void stk_sysprof_frames_free (StkSysprofFrames *self);

/* @frame is what the thread @tid of @pid wrote, and has at least the common part. */
void stk_sysprof_frames_add (
    StkSysprofFrames *self, pid_t pid, pid_t tid, const guint8 *bytes, gsize size);
