/* A flame graph is read by colour: one's own code should stand out, and two libraries that call
 * each other should differ. A hash of the name alone would often give GTK and GObject the same hue.
 *
 * So each library asks for the shade that its name suggests, the largest first, and takes the next
 * free one if that is gone. Most keep their shade from one profile to the next.
 */
#pragma once

#include "profile/profile.h"

#define STK_N_LIBRARY_HUES 7
#define STK_N_LIBRARY_SHADES (2 * STK_N_LIBRARY_HUES)

/* The shade of each function that is a library's. The first call for a profile is for a worker. */
const guint8 *stk_library_shades_get (const StkProfile *profile);
