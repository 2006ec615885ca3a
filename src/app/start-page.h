/* What an empty window shows: the ways to record or open a capture, and the recent ones. */
#pragma once

#include "app/compat.h"

#define STK_TYPE_START_PAGE (stk_start_page_get_type ())
G_DECLARE_FINAL_TYPE (StkStartPage, stk_start_page, STK, START_PAGE, AdwBin)
