/* Tells a file's format by its first bytes. Text is read further until something in it decides. */
#pragma once

#include "formats/format.h"

/* Takes nothing from @input. A failure says what the file is instead, where that is known. */
const StkFormat *stk_recognise (StkInput *input, GError **error);
