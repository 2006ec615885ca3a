/* A profile's names may be empty, ambiguous or hundreds of characters long, and every view should
 * treat them alike. This is what functions, threads and states are called.
 */
#pragma once

#include "profile/profile.h"

/* For scripts. Never empty: function 0, which stands for the empty stack, is "[unknown]". */
const char *stk_function_get_plain_name (const StkProfile *profile, StkFunctionId function);
/* For people: the same, or a label such as "step (a.c)" where the name alone would mislead. */
const char *stk_function_get_name (const StkProfile *profile, StkFunctionId function);
/* The function with this name in the module with this name (NULL for any), or 0. */
StkFunctionId stk_function_find (const StkProfile *profile, const char *name, const char *module);

/* Fits a name into @max_columns. What matters least goes first: template arguments, parameters, the
 * return type, outer namespaces, and only then the end. It never splits a character.
 */
char *stk_name_shorten (const char *name, guint max_columns);
/* Whether @name is @wanted, or is that with C++ parameters or a label's addition. */
gboolean stk_name_is (const char *name, const char *wanted);
/* The columns that @text takes in a terminal. */
guint stk_text_get_width (const char *text);
/* Cuts @text to @max_columns, ending it in an ellipsis. */
char *stk_text_ellipsize (const char *text, guint max_columns);

/* The thread's name, or else its process's; may be empty. */
const char *stk_thread_get_name (const StkProfile *profile, StkThreadId thread);
/* "worker (1234)" */
char *stk_thread_describe (const StkProfile *profile, StkThreadId thread);

/* For scripts, such as "poll", and for people, such as "Polling". */
const char *stk_state_get_name (StkThreadState state);
const char *stk_state_get_title (StkThreadState state);

/* Whether a function has this name or plain name, in a module with this name (NULL for any). */
gboolean stk_function_is (const StkProfile *profile,
                          StkFunctionId function,
                          const char *name,
                          const char *module);
/* The function that stands for the empty stack: the profile's own "[unknown]", or else 0. */
StkFunctionId stk_function_get_unknown (const StkProfile *profile);

/* Further out than this, a frame's inlined callers are left out. No file that loads has more. */
#define STK_MAX_INLINE_DEPTH 1025

/* Puts a frame's locations into @chain, innermost first, and returns their number: 1 or more. */
static inline guint
stk_frame_get_locations (const StkProfile *profile,
                         StkFrameId frame,
                         StkLocationId chain[STK_MAX_INLINE_DEPTH])
{
  StkLocationId location = profile->frames[frame].location;
  guint length = 0;

  do
    chain[length++] = location;
  while ((location = profile->locations[location].inlined_into) != 0
         && length < STK_MAX_INLINE_DEPTH);
  return length;
}
