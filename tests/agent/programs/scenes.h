/* Programs that know what they allocate. The first argument names the scene. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

/* A function that keeps its name and its frame. */
#define SITE static __attribute__ ((noipa))

#define CHECK(condition)                                                                           \
  do                                                                                               \
    {                                                                                              \
      if (!(condition))                                                                            \
        {                                                                                          \
          fprintf (stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition);                         \
          _Exit (99);                                                                              \
        }                                                                                          \
    }                                                                                              \
  while (0)

typedef struct
{
  const char *name;
  void (*run) (char **arguments);
} Scene;

extern const Scene block_scenes[];
extern const Scene fragile_scenes[];
extern const Scene limit_scenes[];
extern const Scene process_scenes[];
extern const Scene sandbox_scenes[];
extern const Scene thread_scenes[];
extern char *program_path;

/* Keeps the compiler from dropping an allocation, or from making it a jump. */
static inline __attribute__ ((always_inline)) void *
keep (void *block)
{
  __asm__ volatile("" : "+r"(block) : : "memory");
  return block;
}
