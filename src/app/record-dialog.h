/* Asks what to record, and starts the recording in a vacant window. */
#pragma once

#include "app/window.h"

GtkWindow *stk_record_dialog_new (GtkWindow *parent);

/* The same for recording into @window, which has a capture. It offers @command, which may be NULL.
 */
GtkWindow *stk_record_dialog_new_to_repeat (StkWindow *window,
                                            const char *command,
                                            const StkRecordTuning *tuning);
