/* Picks, from the sizes that a capture has measured, those that its named frames give a meaning. */
#pragma once

#include "core/input.h"
#include "symbols/named_stack.h"

struct input input_of_capture(const struct capture *capture, const struct named_stack *stack);
