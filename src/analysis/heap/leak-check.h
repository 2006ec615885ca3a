/* No lost blocks may mean that there are none, or that nobody could look. This tells which. */
#pragma once

#include "profile/profile.h"

static inline gboolean
stk_process_was_checked (const StkProcess *process)
{
  return process->leak_check == STK_LEAK_CHECK_AT_EXIT
         || process->leak_check == STK_LEAK_CHECK_AT_STOP;
}

/* Whether the recorder said of any process that it was checked, or why not. */
gboolean stk_profile_has_leak_checks (const StkProfile *profile);

/* For scripts: "checked", "partly-checked" or "not-checked". */
const char *stk_leak_check_get_name (const StkProfile *profile);
/* A sentence on which processes were not checked and why, or NULL if all were. */
char *stk_leak_check_describe_gap (const StkProfile *profile);
