/* Asks what to record, and starts the recording in a vacant window. */
#pragma once

#include "app/compat.h"

GtkWindow *stk_record_dialog_new (GtkWindow *parent);
