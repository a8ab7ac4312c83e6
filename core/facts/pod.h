/* Where a process runs under Kubernetes. */
#pragma once

#include "core/text.h"

/* Kubernetes's own limits, and a NUL. */
#define POD_LABEL_SZ 64
#define POD_NAME_SZ 254

/* As an event has it. Each is NULL if unknown, and so all are outside Kubernetes. */
struct pod_names {
	const char *namespace, *name, *container;
};

/* As it is kept. Each is empty if unknown. */
struct pod {
	char namespace[POD_LABEL_SZ], name[POD_NAME_SZ], container[POD_LABEL_SZ];
};

static inline struct pod pod_of_names(struct pod_names names)
{
	struct pod pod;

	text_copy_valid(pod.namespace, sizeof(pod.namespace), names.namespace ?: "");
	text_copy_valid(pod.name, sizeof(pod.name), names.name ?: "");
	text_copy_valid(pod.container, sizeof(pod.container), names.container ?: "");
	return pod;
}

/* Borrows from `pod`. */
static inline struct pod_names pod_names_of(const struct pod *pod)
{
	return (struct pod_names){ pod->namespace[0] ? pod->namespace : NULL,
				   pod->name[0] ? pod->name : NULL,
				   pod->container[0] ? pod->container : NULL };
}

static inline bool pod_is_known(const struct pod *pod)
{
	return pod->namespace[0] || pod->name[0] || pod->container[0];
}

static inline bool pod_equals(const struct pod *a, const struct pod *b)
{
	return text_equals(a->name, b->name) && text_equals(a->container, b->container) &&
	       text_equals(a->namespace, b->namespace);
}
