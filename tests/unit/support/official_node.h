/* The official Node builds that tests/node-versions.json lists. */
#pragma once

/* The caller frees it. Skips the test if that build is not installed. */
char *official_node_path(const char *version);
/* Adds up what `test` returns for each version: its count of failures. */
int official_node_each(int (*test)(char *version));
