/* The shape of a MongoDB command: "find orders {customerId: ?, total: {$gt: ?}}". */
#pragma once

#include "userspace/requests/protocols/bson.h"
#include "userspace/requests/protocols/shape.h"

void mongodb_shape(struct shape *out, struct bson command);
