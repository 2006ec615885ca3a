/* What must hold for any input. The fuzzers share this with the tests that mutate their files. */
#pragma once

#include <gio/gio.h>

#include "profile/profile.h"

/* Asserts the model's promises: clean text, ids within their tables, no negative durations. */
void check_profile (const StkProfile *profile);
/* Gives @profile to one of the writers or queries, which keeps a run short. */
void use_profile (const StkProfile *profile, gsize choice);
/* A writer fails once it has filled this. A few bytes can stand for millions of samples. */
GOutputStream *new_small_stream (void);
/* Loads the bytes, and checks and uses the profile, or else checks the message. */
void check_loading (const guint8 *data, gsize size);

/* If STK_FUZZ_SEEDS names a folder, keeps a small input there, for @target to start from. */
void keep_seed (const char *target, gconstpointer data, gsize size);
/* The target of the reader that made @profile. */
const char *get_target_name (const StkProfile *profile);
