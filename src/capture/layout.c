#include "capture/layout.h"

#include <zlib.h>

#define INFO_FIELD(member, kind)                                                                   \
  {                                                                                                \
#member, G_STRUCT_OFFSET(StkProfileInfo, member), G_SIZEOF_MEMBER(StkProfileInfo, member),     \
        kind                                                                                       \
  }

const StkField stk_capture_info_fields[STK_N_INFO_FIELDS] = {
  INFO_FIELD (duration_ns, STK_FIELD_DURATION), INFO_FIELD (started_at_us, STK_FIELD_TIME),
  INFO_FIELD (lost_samples, STK_FIELD_NUMBER),  INFO_FIELD (lost_records, STK_FIELD_NUMBER),
  INFO_FIELD (cut_stacks, STK_FIELD_NUMBER),    INFO_FIELD (skipped_lines, STK_FIELD_NUMBER),
  INFO_FIELD (data, STK_FIELD_NUMBER),          INFO_FIELD (truncated, STK_FIELD_NUMBER),
};

guint32
stk_chunk_compute_checksum (const guint8 *chunk, gsize size)
{
  gsize skipped = G_STRUCT_OFFSET (StkChunkHeader, stored_size);

  return crc32_z (0, chunk + skipped, size - skipped);
}
