/* A searchable list of the host's processes. It emits "changed" when its choice may have. */
#pragma once

#include "app/compat.h"
#include "app/model/process-list.h"

#define STK_TYPE_PROCESS_PICKER (stk_process_picker_get_type ())
G_DECLARE_FINAL_TYPE (StkProcessPicker, stk_process_picker, STK, PROCESS_PICKER, GtkBox)

/* NULL if none is chosen. */
const StkRunningProcess *stk_process_picker_get_choice (StkProcessPicker *self);
