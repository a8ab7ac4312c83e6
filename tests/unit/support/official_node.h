/* The official Node builds that tests/node-versions.json lists. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

struct node_child {
	pid_t pid; /* 0 once it is killed */
	FILE *input, *output; /* its standard input and output */
};

/* The caller frees it. Fails the test if that build is not installed. */
char *official_node_path(const char *version);
/* `args` ends with NULL. It dies with this process. Fails the test as official_node_path() does. */
struct node_child official_node_start(const char *version, const char *const args[]);
/* Waits until it sleeps in a read of its standard input. False if it ends first. */
bool official_node_await_read(const struct node_child *child);
/* Kills it, and waits for that. Safe to repeat. */
void official_node_kill(struct node_child *child);
/* Adds up what `test` returns for each version: its count of failures. */
int official_node_each(int (*test)(char *version));
