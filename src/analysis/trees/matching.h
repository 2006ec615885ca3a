/* Two builds of a program have the same functions on other lines, perhaps in other folders, and
 * another profiler's file may know only names. This decides which functions are the same.
 *
 * A name that stands for one function on each side is enough. Namesakes are matched by the end of
 * their file's path, and within a file by the order of their lines. If one of them has no file, all
 * of that name count as one.
 */
#pragma once

#include "profile/profile.h"

typedef struct
{
  const StkProfile *profile;
  /* For each function: on entry whether it takes part; on return a number from 1 that it shares
   * with its matches. */
  guint32 *numbers;
} StkMatchSide;

/* Returns the highest number. */
guint32 stk_match_functions (const StkMatchSide sides[2]);
