/* An agent names a stack by a key that holds only until its process's next exec. So each image has
 * its own table of modules and stacks. */
#pragma once

#include "record/sources/agent/feature.h"
#include "record/sources/agent/reader.h"

StkImage *stk_image_new (StkSession *session, const StkRingOwner *owner, GHashTable *images_by_pid);
void stk_image_free (StkImage *self);

/* An id above every real one, for a task in a sandbox that ended before its own could be found. */
pid_t stk_image_make_up_id (guint64 seed);

/* Returns the id that one of its threads has in the recorder's namespace, or 0. */
pid_t stk_image_translate_tid (const StkImage *self, pid_t inner_tid);

void stk_image_define_module (StkImage *self,
                              StkSession *session,
                              const StkMessage *message,
                              gint64 time_ns);
/* The key must be new. */
void stk_image_add_stack (StkImage *self, StkImageStack entry);
void stk_image_define_stack (StkSender *sender,
                             StkSession *session,
                             const StkMessage *message,
                             gint64 time_ns);
