/* The formats that this folder defines. */
#pragma once

#include "formats/format.h"

extern const StkFormat stk_format_stoker;
extern const StkFormat stk_format_folded;
