/* A private file that root makes under sudo would be closed to the user who asked for it. */
#pragma once

/* Gives the new file @fd to whoever ran sudo, if anyone did and its file system allows it. */
void stk_sudo_give_to_caller (int fd);
