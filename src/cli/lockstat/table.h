#pragma once

#include <stdio.h>

/* Every report starts so. */
#define STK_LOCKSTAT_OPENING "Elapsed time: "

#include "cli/lockstat/sites.h"

/* Prints lockstat's report on @sites, and then any waits that never ended. */
void stk_lockstat_print (FILE *stream,
                         const StkProfile *profile,
                         const StkLockstatOptions *options,
                         GArray *sites);
