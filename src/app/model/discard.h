/* Giving a large capture's memory back takes longer than a frame, so another thread does it. */
#pragma once

#include <glib.h>

/* Calls @destroy soon, in any thread. @data may be NULL. */
void stk_discard (gpointer data, GDestroyNotify destroy);
