/* A library that is built twice, with its function under another name at the same offset. */

typedef void (*Callback) (void *data);

void PLUGIN_FUNCTION (Callback callback, void *data);

int plugin_table[4096];

static inline __attribute__ ((always_inline)) void
call_back (Callback callback, void *data)
{
  callback (data);
  __asm__ volatile("");
}

void
PLUGIN_FUNCTION (Callback callback, void *data)
{
  call_back (callback, data);
}
