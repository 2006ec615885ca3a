#include "scenes.h"

#include <string.h>

char *program_path;

int
main (int argc, char **argv)
{
  const Scene *tables[] = { block_scenes,   fragile_scenes, limit_scenes, process_scenes,
                            sandbox_scenes, thread_scenes,  NULL };

  CHECK (argc > 1);
  program_path = argv[0];
  for (const Scene **table = tables; *table != NULL; table++)
    for (const Scene *scene = *table; scene->name != NULL; scene++)
      if (strcmp (scene->name, argv[1]) == 0)
        {
          scene->run (argv + 2);
          return 0;
        }
  return 2;
}
