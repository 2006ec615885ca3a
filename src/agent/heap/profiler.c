#include "agent/heap/profiler.h"

#include "agent/heap/countdown.h"
#include "agent/stoker.h"

#include <errno.h>
#include <linux/futex.h>
#include <string.h>

#define MAX_OBSERVERS 32
#define N_CHAINS 65536
#define SLAB_SIZE ((size_t) 256 * 1024)
/* Room for frames comes in multiples of this. */
#define FRAME_STEP 16
/* Before the samples that the program is given, where their size is kept. */
#define COPY_HEADER_SIZE 16

struct _StkProfilerSample
{
  StkHeapSample fields;
  uint32_t slot;
  StkProfilerSample *next; /* with the same hash of the slot, or among the spare ones */
  StkProfilerSample *older;
  StkProfilerSample *newer;
  uintptr_t frames[];
};

enum
{
  UNLOCKED,
  LOCKED,
  CONTENDED
};

/* Like the live set, this is all zero again in a new process. */
typedef struct
{
  _Atomic uint32_t lock;
  StkProfilerSample *newest;
  StkProfilerSample *spare[STK_HEAP_PROFILER_MAX_FRAMES / FRAME_STEP + 1];
  char *slab;
  size_t slab_left;
  StkProfilerSample *chains[N_CHAINS];
} Store;

static Store *_Atomic store;
static uint64_t last_id;
static const StkHeapObserver *observers[MAX_OBSERVERS];
static void (*first_start_callback) (void);

/* An observer may free a sampled block, or ask for the samples. */
static STK_THREAD_LOCAL uint32_t lock_depth;

static bool
create_store (void)
{
  Store *created = stk_agent_map_unforked (sizeof *created);
  Store *none = NULL;

  if (created != NULL && !atomic_compare_exchange_strong (&store, &none, created))
    stk_agent_unmap (created, sizeof *created);
  return store != NULL;
}

/* Fails only if there is no memory for the store. */
static bool
lock (void)
{
  uint32_t state = UNLOCKED;

  if (store == NULL && !create_store ())
    return false;
  if (lock_depth++ > 0 || atomic_compare_exchange_strong (&store->lock, &state, LOCKED))
    return true;
  while (atomic_exchange (&store->lock, CONTENDED) != UNLOCKED)
    stk_syscall (SYS_futex, &store->lock, FUTEX_WAIT_PRIVATE, CONTENDED, NULL);
  return true;
}

static void
unlock (void)
{
  if (lock_depth == 1 && atomic_exchange (&store->lock, UNLOCKED) == CONTENDED)
    stk_syscall (SYS_futex, &store->lock, FUTEX_WAKE_PRIVATE, 1);
  lock_depth--;
}

static size_t
get_size_class (size_t n_frames)
{
  return (n_frames + FRAME_STEP - 1) / FRAME_STEP;
}

static StkProfilerSample *
take_sample (size_t n_frames)
{
  size_t size_class = get_size_class (n_frames);
  StkProfilerSample *sample = store->spare[size_class];
  size_t size = sizeof *sample + size_class * FRAME_STEP * sizeof *sample->frames;

  if (sample != NULL)
    {
      store->spare[size_class] = sample->next;
      return sample;
    }

  if (store->slab_left < size)
    {
      store->slab = stk_agent_map_unforked (SLAB_SIZE);
      store->slab_left = store->slab != NULL ? SLAB_SIZE : 0;
      if (store->slab == NULL)
        return NULL;
    }
  store->slab_left -= size;
  return (StkProfilerSample *) (store->slab + store->slab_left);
}

static void
give_sample_back (StkProfilerSample *sample)
{
  StkProfilerSample **spare = &store->spare[get_size_class (sample->fields.n_frames)];

  sample->next = *spare;
  *spare = sample;
}

StkProfilerSample *
stk_profiler_make_sample (const StkFrames *frames, size_t size, size_t total)
{
  size_t n_frames =
      frames->count < STK_HEAP_PROFILER_MAX_FRAMES ? frames->count : STK_HEAP_PROFILER_MAX_FRAMES;
  StkProfilerSample *sample;

  if (lock_depth > 0 || !lock ())
    return NULL;
  sample = take_sample (n_frames);
  unlock ();
  if (sample == NULL)
    return NULL;

  *sample = (StkProfilerSample){ .fields = { 0, size, total, n_frames, sample->frames } };
  for (size_t i = 0; i < n_frames; i++)
    sample->frames[i] = frames->addresses[i];
  return sample;
}

static void
notify (const StkHeapSample *sample, bool is_added)
{
  int saved_errno = errno;

  for (int i = 0; i < MAX_OBSERVERS; i++)
    {
      const StkHeapObserver *observer = observers[i];

      if (observer != NULL && is_added && observer->added != NULL)
        observer->added (observer->user_data, sample->id, sample->size, sample->total);
      else if (observer != NULL && !is_added && observer->removed != NULL)
        observer->removed (observer->user_data, sample->id);
    }
  errno = saved_errno;
}

void
stk_profiler_add_sample (StkProfilerSample *sample, const void *block, unsigned kind)
{
  StkLiveBlock live = stk_live_find ((uintptr_t) block, kind | STK_LIVE_PROFILER);

  if (live.place != NULL)
    stk_profiler_remove_sample (live);
  live = stk_live_add ((uintptr_t) block, kind | STK_LIVE_PROFILER, 0);

  lock ();
  if (live.place == NULL)
    give_sample_back (sample);
  else
    {
      sample->fields.id = ++last_id;
      sample->slot = live.slot;
      sample->next = store->chains[live.slot % N_CHAINS];
      store->chains[live.slot % N_CHAINS] = sample;
      sample->older = store->newest;
      if (store->newest != NULL)
        store->newest->newer = sample;
      store->newest = sample;
      notify (&sample->fields, true);
    }
  unlock ();
}

void
stk_profiler_remove_sample (StkLiveBlock live)
{
  StkProfilerSample **link;
  StkProfilerSample *sample;

  lock ();
  link = &store->chains[live.slot % N_CHAINS];
  while (*link != NULL && (*link)->slot != live.slot)
    link = &(*link)->next;
  stk_live_remove (live);

  sample = *link;
  if (sample != NULL)
    {
      *link = sample->next;
      *(sample->newer != NULL ? &sample->newer->older : &store->newest) = sample->older;
      if (sample->older != NULL)
        sample->older->newer = sample->newer;
      notify (&sample->fields, false);
      give_sample_back (sample);
    }
  unlock ();
}

void
stk_profiler_fork_child (void)
{
  if (store != NULL)
    stk_agent_wipe (store, sizeof *store);
}

/* The recorder's gap goes too, which does no harm: a gap has no memory. */
static void
change_settings (void)
{
  stk_agent_start ();
  stk_countdown_reset ();
}

uint64_t
stk_heap_profiler_start (void)
{
  void (*callback) (void);
  uint64_t id;

  if (!lock ())
    return 0;
  id = last_id;
  callback = first_start_callback;
  first_start_callback = NULL;
  stk_profiler_settings.has_started = true;
  stk_profiler_settings.n_starts++;
  unlock ();

  if (callback != NULL)
    callback ();
  change_settings ();
  return id;
}

void
stk_heap_profiler_stop (void)
{
  if (!lock ())
    return;
  if (stk_profiler_settings.n_starts > 0)
    stk_profiler_settings.n_starts--;
  unlock ();
}

void
stk_heap_profiler_set_interval (size_t bytes)
{
  stk_profiler_settings.interval =
      bytes < STK_HEAP_MAX_INTERVAL ? stk_heap_get_cost (bytes) : STK_HEAP_MAX_INTERVAL;
  change_settings ();
}

void
stk_heap_profiler_set_fixed_interval (int is_fixed)
{
  stk_profiler_settings.is_fixed = is_fixed != 0;
  change_settings ();
}

static StkHeapSample *
copy_newest_samples (size_t n_samples, size_t n_frames)
{
  size_t size =
      COPY_HEADER_SIZE + n_samples * sizeof (StkHeapSample) + n_frames * sizeof (uintptr_t);
  char *pages = stk_agent_map (size);
  const StkProfilerSample *sample = store->newest;
  StkHeapSample *copies;
  uintptr_t *frames;

  if (pages == NULL)
    return NULL;

  *(size_t *) pages = size;
  copies = (StkHeapSample *) (pages + COPY_HEADER_SIZE);
  frames = (uintptr_t *) (copies + n_samples);
  for (size_t i = n_samples; i > 0; i--, sample = sample->older)
    {
      copies[i - 1] = sample->fields;
      copies[i - 1].frames = frames;
      frames = mempcpy (frames, sample->frames, sample->fields.n_frames * sizeof *frames);
    }
  return copies;
}

StkHeapSample *
stk_heap_profiler_get_samples (uint64_t since_id, size_t *n_samples)
{
  StkHeapSample *copies = NULL;
  size_t n_frames = 0;
  size_t count = 0;

  if (lock ())
    {
      for (const StkProfilerSample *sample = store->newest;
           sample != NULL && sample->fields.id > since_id; sample = sample->older)
        {
          count++;
          n_frames += sample->fields.n_frames;
        }
      if (count > 0)
        copies = copy_newest_samples (count, n_frames);
      unlock ();
    }
  *n_samples = copies != NULL ? count : 0;
  return copies;
}

void
stk_heap_profiler_free_samples (StkHeapSample *samples)
{
  size_t *pages = samples != NULL ? (size_t *) ((char *) samples - COPY_HEADER_SIZE) : NULL;

  if (pages != NULL)
    stk_agent_unmap (pages, *pages);
}

static bool
replace_observer (const StkHeapObserver *old, const StkHeapObserver *observer)
{
  int i = 0;

  if (!lock ())
    return false;
  while (i < MAX_OBSERVERS && observers[i] != old)
    i++;
  if (i < MAX_OBSERVERS)
    observers[i] = observer;
  unlock ();
  return i < MAX_OBSERVERS;
}

int
stk_heap_profiler_add_observer (const StkHeapObserver *observer)
{
  return replace_observer (NULL, observer);
}

void
stk_heap_profiler_remove_observer (const StkHeapObserver *observer)
{
  replace_observer (observer, NULL);
}

int
stk_heap_profiler_on_first_start (void (*callback) (void))
{
  bool is_late;
  bool is_accepted;

  stk_agent_start ();
  if (!lock ())
    return 0;
  is_late = stk_profiler_settings.has_started || stk_agent_records (STK_FEATURE_HEAP);
  is_accepted = is_late || first_start_callback == NULL;
  if (is_accepted && !is_late)
    first_start_callback = callback;
  unlock ();

  if (is_late)
    callback ();
  return is_accepted;
}
