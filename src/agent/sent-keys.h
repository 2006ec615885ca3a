/* A stack or a module should be sent once, not with each event. This table remembers the keys
 * of what has been sent. Forgetting one is harmless: the thing is sent again.
 */
#pragma once

#include "agent/common.h"

#pragma GCC visibility push(hidden)

bool stk_sent_keys_contain (uint64_t key);
void stk_sent_keys_add (uint64_t key);
/* None of the parent's keys can come up again. */
void stk_sent_keys_fork_child (void);

#pragma GCC visibility pop
