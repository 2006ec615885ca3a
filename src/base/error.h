#pragma once

#include <glib.h>

#define STK_ERROR (stk_error_quark ())

/* A message is one line for the user, naming the cause and, where there is one, the remedy. */
typedef enum
{
  STK_ERROR_FAILED,
  STK_ERROR_USAGE,          /* a wrong call: an unknown option, a malformed value */
  STK_ERROR_UNKNOWN_FORMAT, /* not a file that Stoker reads */
  STK_ERROR_UNSUPPORTED,    /* a known format, but a version or feature that Stoker lacks */
  STK_ERROR_CORRUPT,
  STK_ERROR_LIMIT,
  STK_ERROR_NO_DATA, /* the profile has no such metric, thread or lock */
  STK_ERROR_DENIED,
  STK_ERROR_COMMAND_NOT_FOUND,
  STK_ERROR_COMMAND_NOT_EXECUTABLE,
} StkError;

GQuark stk_error_quark (void);
