/* A capture stores each distinct text once, so the recorder must remember them all, and a mark's
 * message may be new each time. A recording that is to go on for days in bounded memory therefore
 * takes only so much new text from a source. After that, messages are left out.
 */
#pragma once

#include "record/session/session.h"

typedef struct
{
  StkSession *session;
  gsize used_bytes;
} StkMessageTexts;

/* As stk_builder_intern_len(), but it may return 0. */
StkStringId stk_message_texts_intern (StkMessageTexts *self, const char *text, gsize length);
