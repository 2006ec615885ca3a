/* Finds Stoker's other parts from where this program lies, in a build tree or under any prefix. */
#pragma once

#include <gio/gio.h>

char *stk_installation_find_command (void);
char *stk_installation_find_demo (void);
char *stk_installation_find_locales (void);

/* The application's settings, which live as long as the process. */
GSettings *stk_installation_get_settings (void);
