/* The layout of Sysprof's captures: a header, then frames that each start with a common part. */
#pragma once

#include "base/syscap-layout.h"
#include "formats/format.h"
#include "formats/perf/fields.h"

#define STK_SYSCAP_MAGIC 0xfdca975eU
#define STK_SYSCAP_VERSION 1
#define STK_SYSCAP_MAX_FRAME_SIZE 0xfff8

/* An address with this upper half stands for a name in a jitmap frame. */
#define STK_SYSCAP_JITMAP_MARK G_GUINT64_CONSTANT (0xe000000000000000)

/* The id of our own metadata "VALUE UNIT METRIC": what each sample stands for. */
#define STK_SYSCAP_SAMPLE_VALUE_ID "org.stoker.sample-value"

gboolean stk_syscap_write (const StkExport *export, GError **error);
