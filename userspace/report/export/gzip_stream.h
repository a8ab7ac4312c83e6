/* A stream that compresses what it is given into another. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Closing the result ends the gzip data and leaves `out` open, which is where errors show. */
FILE *gzip_stream_open(FILE *out, bool as_base64) __attribute__((returns_nonnull));
