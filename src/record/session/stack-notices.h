/* Only the recorder knows why CPU time lacks a stack, or a part of one. So at its end it says why,
 * wherever the share is large enough to change a conclusion.
 */
#pragma once

#include "record/session/session.h"

void stk_stack_notices_add (StkSession *session);
