#include "formats/native/native-formats.h"

const StkFormat *const stk_native_formats[] = { NULL };

void
stk_native_name_frames (StkImport *import)
{
}
