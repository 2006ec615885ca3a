/* stoker.h: tell the Stoker profiler about your program.
 *
 * SPDX-License-Identifier: MIT
 *
 * Copyright (c) The Stoker authors
 *
 * Permission is hereby granted, free of charge, to any person obtaining a copy of this software and
 * associated documentation files (the "Software"), to deal in the Software without restriction,
 * including without limitation the rights to use, copy, modify, merge, publish, distribute,
 * sublicense, and/or sell copies of the Software, and to permit persons to whom the Software is
 * furnished to do so, subject to the following conditions:
 *
 * The above copyright notice and this permission notice shall be included in all copies or
 * substantial portions of the Software.
 *
 * THE SOFTWARE IS PROVIDED "AS IS", WITHOUT WARRANTY OF ANY KIND, EXPRESS OR IMPLIED, INCLUDING BUT
 * NOT LIMITED TO THE WARRANTIES OF MERCHANTABILITY, FITNESS FOR A PARTICULAR PURPOSE AND
 * NONINFRINGEMENT. IN NO EVENT SHALL THE AUTHORS OR COPYRIGHT HOLDERS BE LIABLE FOR ANY CLAIM,
 * DAMAGES OR OTHER LIABILITY, WHETHER IN AN ACTION OF CONTRACT, TORT OR OTHERWISE, ARISING FROM,
 * OUT OF OR IN CONNECTION WITH THE SOFTWARE OR THE USE OR OTHER DEALINGS IN THE SOFTWARE.
 */
#ifndef STOKER_H
#define STOKER_H

#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C"
{
#endif

/* Annotations (pkg-config stoker)
 *
 * They need no library. Without Stoker each is one predictable branch, and its arguments are not
 * evaluated. Any thread may use them. Text is copied, and may be NULL.
 */

/* Whether Stoker's agent is in this process. */
#define STK_IS_PRESENT() (__builtin_expect (!!stk_annotations_1, 0) != 0)

/* Your allocator has handed out @block. The stack starts at this line, less @n_skipped calls. */
#define STK_REPORT_ALLOCATION(block, size, n_skipped)                                              \
  STK_ANNOTATE (report_allocation, (block, size, n_skipped))
/* It is about to take @block back. Report that before another thread can be given the block. */
#define STK_REPORT_FREE(block, n_skipped) STK_ANNOTATE (report_free, (block, n_skipped))
/* The same for every reported block that starts in these @size bytes, as when an arena is reset. */
#define STK_REPORT_FREE_RANGE(start, size, n_skipped)                                              \
  STK_ANNOTATE (report_free_range, (start, size, n_skipped))

/* A mark on this thread's timeline: an instant, or the time since an earlier STK_NOW(). */
#define STK_MARK(category, name, message) STK_ANNOTATE (mark, (0, category, name, message))
#define STK_MARK_SINCE(start, category, name, message)                                             \
  STK_ANNOTATE (mark, (start, category, name, message))
#define STK_NOW() (STK_IS_PRESENT () ? stk_annotations_1->now () : 0)

/* The present value of a counter. */
#define STK_COUNTER(category, name, value) STK_ANNOTATE (counter, (category, name, value))

  /* Sampling the heap from inside the program (pkg-config stoker-agent)
   *
   * This needs no recorder, and is independent of one. The program links the agent.
   */

#define STK_HEAP_PROFILER_MAX_FRAMES 256

  typedef struct
  {
    uint64_t id; /* rises with each sample */
    size_t size;
    size_t total; /* the allocated bytes that this sample stands for */
    size_t n_frames;
    const uintptr_t *frames; /* innermost first; each is a return address less one */
  } StkHeapSample;

  /* Both run under the profiler's lock, in the thread that allocates or frees. They may allocate,
   * which is not sampled, and free. They must not wait for other threads. Either may be NULL.
   */
  typedef struct
  {
    void (*added) (void *user_data, uint64_t id, size_t size, size_t total);
    void (*removed) (void *user_data, uint64_t id);
    void *user_data;
  } StkHeapObserver;

#pragma GCC visibility push(default)

  /* Calls nest. Start returns the id of the latest sample so far. Frees count even when stopped. */
  uint64_t stk_heap_profiler_start (void);
  void stk_heap_profiler_stop (void);

  /* The mean bytes between samples: 128 KiB at first, and at most 1 GiB. The calling thread follows
   * a change at once, and the others from their next sample.
   */
  void stk_heap_profiler_set_interval (size_t bytes);
  /* For tests: makes every gap exactly the interval. */
  void stk_heap_profiler_set_fixed_interval (int is_fixed);

  /* The live samples whose id is above @since_id, oldest first. Returns NULL if there are none, or
   * no memory for them.
   */
  StkHeapSample *stk_heap_profiler_get_samples (uint64_t since_id, size_t *n_samples);
  void stk_heap_profiler_free_samples (StkHeapSample *samples);

  /* @observer must last until it is removed. Adding returns 0 if there are 32 already. */
  int stk_heap_profiler_add_observer (const StkHeapObserver *observer);
  void stk_heap_profiler_remove_observer (const StkHeapObserver *observer);

  /* For an allocator that switches its reporting on only when needed. @callback runs once: at the
   * first start, or now if that is past or a recorder wants the heap. Returns 0 if another is
   * waiting.
   */
  int stk_heap_profiler_on_first_start (void (*callback) (void));

#pragma GCC visibility pop

  /* The rest is how the annotations find the agent. */

  typedef struct
  {
    void (*report_allocation) (const void *block, size_t size, unsigned n_skipped);
    void (*report_free) (const void *block, unsigned n_skipped);
    void (*report_free_range) (const void *start, size_t size, unsigned n_skipped);
    uint64_t (*now) (void);
    void (*mark) (uint64_t start, const char *category, const char *name, const char *message);
    void (*counter) (const char *category, const char *name, double value);
  } StkAnnotations;

/* The empty asm keeps the call from becoming a jump, which would hide the caller's frame. */
#define STK_ANNOTATE(function, arguments)                                                          \
  do                                                                                               \
    {                                                                                              \
      if (STK_IS_PRESENT ())                                                                       \
        {                                                                                          \
          stk_annotations_1->function arguments;                                                   \
          __asm__ __volatile__("");                                                                \
        }                                                                                          \
    }                                                                                              \
  while (0)

#ifndef STK_INSIDE_AGENT
  /* One of each for the whole program or library. */
  extern const StkAnnotations *stk_annotations_1 __attribute__ ((weak, visibility ("hidden")));
  extern int stk_annotations_1_sought __attribute__ ((weak, visibility ("hidden")));
  const StkAnnotations *stk_annotations_1;
  int stk_annotations_1_sought;

  __attribute__ ((constructor (101), unused)) static void
  stk_annotations_1_seek (void)
  {
    if (stk_annotations_1_sought)
      return;
    stk_annotations_1_sought = 1;
#ifdef __cplusplus
    stk_annotations_1 =
        static_cast<const StkAnnotations *> (dlsym (nullptr, "stk_agent_annotations_1"));
#else
    stk_annotations_1 = dlsym (NULL, "stk_agent_annotations_1");
#endif
    if (!stk_annotations_1)
      dlerror ();
  }
#endif

#ifdef __cplusplus
}
#endif

#endif
