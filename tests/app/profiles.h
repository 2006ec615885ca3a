/* Profiles whose answers are plain to see. */
#pragma once

#include "profile/builder.h"

#define MS ((gint64) 1000000)

/* From names between semicolons, the outermost first. */
StkStackId intern_stack (StkBuilder *builder, const char *names);
/* A builder for CPU time, with one process and its main thread, whose id is 1. */
StkBuilder *start_profile (void);
/* One sample for each 10 ms from @from_ms to @to_ms. */
void
add_running (StkBuilder *builder, StkThreadId thread, const char *stack, int from_ms, int to_ms);

/* One second of a server with two threads.
 *
 *   main    0–600 ms in main;parse;scan, 600–800 in main;render, then asleep in main;rest
 *   worker  0–200 ms in work;compress, then waits in work;store for queue_lock, which scan holds
 *
 * Each 10 ms "remember" leaks 1 KiB, and "produce" gives 100 bytes to the worker's "consume".
 * "load_table" takes 1 MiB once. The marks are two "request" of 100 and 300 ms.
 */
StkBuilder *build_server (void);
/* A shell that runs "fetch", which sleeps for 800 ms, and then "pack", which computes for 200. */
StkBuilder *build_script (void);
