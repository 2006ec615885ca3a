/* What the capture's reader and writer agree on. docs/internals/capture-format.md explains it. */
#pragma once

#include "profile/schema.h"

#define STK_CAPTURE_MAGIC "\x89STOKER\n"
#define STK_CAPTURE_MAGIC_SIZE 8
#define STK_CAPTURE_VERSION 1
#define STK_CAPTURE_HEADER_SIZE (STK_CAPTURE_MAGIC_SIZE + 4)

#define STK_CAPTURE_MAX_CHUNK_SIZE (16U << 20)
#define STK_CAPTURE_MAX_RECORD_ROWS 8192U

/* Little-endian in the file. */
typedef struct
{
  guint32 checksum; /* of the rest of the chunk */
  guint32 stored_size;
  guint32 plain_size;
} StkChunkHeader;

/* Kinds below these add rows to the table with that number. */
typedef enum
{
  STK_RECORD_EDITS = 64,
  STK_RECORD_INFO,
  STK_RECORD_END,
} StkRecordKind;

/* The fields of an info record, in order. */
#define STK_N_INFO_FIELDS 8
extern const StkField stk_capture_info_fields[STK_N_INFO_FIELDS];

guint32 stk_chunk_compute_checksum (const guint8 *chunk, gsize size);
