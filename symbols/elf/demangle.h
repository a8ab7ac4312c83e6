/* Turns a linker's symbol into the name that people and the classifier read. */
#pragma once

#include <stddef.h>

/*
 * The qualified name of a C, C++ or Rust function: no return type, parameters, template arguments,
 * anonymous namespaces, ABI tags, version or compiler's suffix. Valid UTF-8, cut to fit.
 */
void demangle_function(const char *symbol, char *out, size_t out_sz);
