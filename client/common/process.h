/* This process's environment, and any process's parent. Any thread. */
#ifndef CLIENT_COMMON_PROCESS_H
#define CLIENT_COMMON_PROCESS_H

#include <sys/types.h>

/* The variable's value; NULL if it is unset or empty, or the program runs with raised privileges. */
const char *process_variable(const char *variable);

/* 0 if it has none, is gone or is hidden. */
pid_t process_parent(pid_t process);

#endif
