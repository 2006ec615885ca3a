/* A file's name says little, and a pipe has none. So a format is told by the first bytes, and text
 * is read further until something in it decides.
 */
#pragma once

#include "formats/format.h"

/* Takes nothing from @input. A failure says what the file is instead, where that is known. */
const StkFormat *stk_recognise (StkInput *input, GError **error);
